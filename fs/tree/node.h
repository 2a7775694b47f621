/* What every kind of node is built from: the common fields, the operations that a kind implements, and the
 * table of live nodes in the PfsView. Code that only uses the tree needs just fs/tree/tree.h, which
 * introduces the words used here.
 *
 * No other lock is taken under the view's lock or a node's `lock`, and neither is held across a call that may
 * block or drop a reference. The exceptions are the folders of `flat`, `merge` and `union`, which hold their
 * own lock while they list and scan what lies below them. */
#pragma once
#include "decode/base/lock.h"
#include "decode/base/refs.h"
#include "fs/tree/tree.h"
#include "fs/tree/verdict_log.h"

/* The contracts are those of the pfs_entry_ functions. An operation that a kind lacks is nullptr. */
typedef struct {
    bool (*settle)(PfsNode *self, PfsEffort effort, GError **error);
    bool (*stat)(PfsNode *self, uint32_t member, PfsAttr *attr, GError **error);
    PfsListing *(*list)(PfsNode *self, uint32_t member, PfsFreshness freshness, GError **error);
    /* Like pfs_listing_get(), it does not settle the child. */
    bool (*lookup)(PfsNode *self, uint32_t member, const char *name, PfsChild *child, GError **error);
    bool (*read)(PfsNode *self, uint32_t member, void *buffer, size_t length, uint64_t offset, size_t *count,
                 GError **error);
    void (*prefetch)(PfsNode *self, uint32_t member, uint64_t length);
    void (*retire)(PfsNode *self); /* its reader has got to the end, and is unlikely to come back */
    bool (*seek)(PfsNode *self, int whence, uint64_t *offset, GError **error);
    char *(*read_link)(PfsNode *self, uint32_t member, GError **error);
    PfsVerdict (*verdict)(PfsNode *self);
    /* The PFS_INDEX_ flags of a file, if they are known without reading it. */
    bool (*text_flags)(PfsNode *self, uint8_t *flags);
    /* These two are for members other than 0. The folder is in the same node. */
    bool (*place)(PfsNode *self, uint32_t member, uint32_t *folder, uint64_t *cookie);
    char *(*member_path)(PfsNode *self, uint32_t member);
    /* Whether a new node should take over the key. It is called with the view locked. */
    bool (*is_stale)(PfsNode *self);
    /* Frees what the kind added to the struct. */
    void (*clear)(PfsNode *self);
    bool shows_origin; /* its bytes and permissions are those of its origin, unchanged */
} PfsNodeOps;

/* A file has no members, so its provisional id can be a member's. */
constexpr int PFS_PROVISIONAL_MEMBER = 1;

enum {
    PFS_PROVISIONAL_NONE,
    PFS_PROVISIONAL_OPEN,
    PFS_PROVISIONAL_ADOPTED,
    PFS_PROVISIONAL_VOID,
};

/* Embed as the first member of each kind. */
struct PfsNode {
    PfsKey key; /* all that the node stands for; inode numbers derive from it */
    const PfsNodeOps *ops;
    PfsView *view;
    PfsFile *origin;
    PfsEntry parent;         /* where it was first found; empty for a root */
    _Atomic uint64_t cookie; /* there; 0 if unknown */
    uint64_t number;
    uint64_t holds; /* by the client; guarded by the view's lock, like `kept` */
    GList kept;     /* its data is nullptr unless the view keeps the node */
    PfsRefs refs;
    uint32_t charged;           /* to the ledger */
    _Atomic uint64_t prefilled; /* bytes stored under its provisional id; see provisional.h */
    /* These three are for fs/fuse/lengthen.c. */
    _Atomic uint64_t told_size;
    _Atomic uint32_t told_access;
    _Atomic bool was_read;
    _Atomic uint8_t provisional;
    /* The first hold leaves it kept. When a name gets a new node, the kernel drops that and looks the name up
     * again, and this one could not be made again from a stored index. Guarded by the view's lock. */
    bool outlasts_first_hold;
    _Atomic bool foreseen; /* it was scanned ahead, and nobody has asked for it yet */
};

/* Scans made ahead of need would be lost with their nodes, so the latest are kept. */
constexpr int PFS_RECENT_NODES = 1024;

typedef struct PfsLongReads PfsLongReads;
typedef struct PfsPieceSet PfsPieceSet;
typedef struct PfsSightings PfsSightings;
typedef struct PfsWalks PfsWalks;
typedef struct PfsWatch PfsWatch;

struct PfsView {
    const PfsViewOptions *options;
    PfsCache *cache;
    PfsFiles *files;
    PfsViewClient client;
    /* These two lead to the layers above the tree. The first gives the node of a file that is to be decoded.
     * The second hears of each lookup that needs a scan, or that a scan ahead has spared one. */
    PfsNode *(*get_decoded)(PfsView *view, PfsEntry parent, const char *shown, const char *path, bool follow,
                            const PfsStamp *stamp);
    void (*note_slow_lookup)(PfsEntry file);
    /* Like get_decoded, for a set of pieces. */
    PfsNode *(*get_set)(PfsEntry parent, const char *shown, const char *folder_path, const PfsPieceSet *set,
                        GError **error);
    char *top;
    char **named;      /* the paths of the sources below the top, or nullptr if the top is the source */
    char *only;        /* the name of a single source, or nullptr */
    char *mount_point; /* or nullptr */
    char *hidden[2];   /* the paths of the mount point and the index folder, if they lie below the top */
    uint64_t top_device;
    PfsEntry root;
    PfsEntry top_folder;
    PfsEntry source_folder; /* the top folder, or one of the named sources alone; the root may wrap it */
    PfsVerdictLog *verdict_log;
    PfsWalks *walks;
    PfsLongReads *long_reads;
    PfsWatch *watch;
    PfsSightings *sightings;

    pthread_mutex_t lock; /* guards the rest */
    GHashTable *by_key;   /* these two hold no references */
    GHashTable *by_number;
    uint64_t last_number;
    GQueue kept; /* oldest first */
};

/* nullptr unless a live node has the key. */
PfsNode *pfs_node_find(PfsView *view, PfsKey key);

/* Allocates a zeroed node of `size` bytes. It takes its own references to origin and parent. */
void *pfs_node_new(size_t size, const PfsNodeOps *ops, PfsView *view, PfsKey key, PfsFile *origin,
                   PfsEntry parent);

/* Publishes a new node. If another thread was first with that key, this drops it and returns theirs. */
PfsNode *pfs_node_publish(PfsNode *fresh);

PfsNode *pfs_node_ref(PfsNode *self);
void pfs_node_unref(PfsNode *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsNode, pfs_node_unref)

/* Keeps the node alive until the client holds it, or newer ones need the room. */
void pfs_node_keep(PfsNode *self);

bool pfs_node_is_held(PfsNode *self);

/* Drops what is kept and what the client holds. */
void pfs_nodes_release_all(PfsView *view);

/* Tells entries apart as their ids do, but is the same before and after one is ready. */
uint64_t pfs_entry_serial(PfsEntry self);

uint64_t pfs_entry_inode(PfsEntry self);
/* Changes a key so that its node shows the inode number of the member that it stands in for. */
PfsKey pfs_key_with_inode_of(PfsKey key, PfsEntry member);

/* The folder in which the entry was first found, borrowed, and its cookie there. False for a root. */
bool pfs_entry_place(PfsEntry self, PfsEntry *folder, uint64_t *cookie);

/* The listing of that folder, as it was last read, and the entry's position in it. nullptr if that is
 * unknown.
 */
PfsListing *pfs_entry_locate(PfsEntry self, PfsEntry *folder, int64_t *position);

/* Starts a child that has no entry yet. */
void pfs_child_init(PfsChild *self, const char *name, uint64_t cookie, uint64_t inode, mode_t type);

/* Makes the child ready. Calls that follow a folder's order set off scans of what comes next. */
[[nodiscard]] bool pfs_child_await(PfsChild *self, GError **error);

/* For a child that the client is not going to see. Only the first look at a file tells that it was rewritten.
 */
void pfs_child_pass_over(const PfsChild *self);

/* Decodes the first bytes of a ready file into the cache, if they are not there. */
void pfs_entry_prefetch(PfsEntry self, uint64_t length);

/* Offers bytes of a ready file to the client, and returns whether that took them. */
bool pfs_entry_push(PfsEntry self, uint64_t offset, size_t length);

/* Gives the child its entry, and the caller's reference to the node. */
void pfs_child_set_node(PfsChild *self, PfsNode *node, PfsEntry folder);

/* The attributes of a source file or folder, under the entry's inode number. */
void pfs_attr_from_stamp(PfsAttr *attr, PfsEntry entry, const PfsStamp *stamp);
void pfs_attr_set_size(PfsAttr *attr, uint64_t size);

/* Reads within the `size` bytes at `start`. */
[[nodiscard]] bool pfs_read_range(PfsSource *source, uint64_t start, uint64_t size, void *buffer,
                                  size_t length, uint64_t offset, size_t *count, GError **error);
