/* The tree that users see, which is also called the *view*. An *entry* is a file, folder or link in it. A
 * *child* is an entry with its name in a folder, and is *ready* once its attributes are known, which may take
 * a scan.
 *
 * The tree knows nothing of FUSE: the mount and the commands are both its *clients*. Everything here is safe
 * from any thread, may block, and fails only with a PFS_FAULT. */
#pragma once
#include <limits.h>

#include "cache/stream/stream.h"
#include "fs/tree/options.h"
#include "fs/tree/verdict_log.h"

typedef struct PfsView PfsView;
typedef struct PfsNode PfsNode;

/* A file, folder or link. The ordinary members of an archive share its node, and so take no memory.
 * An entry that a function hands out holds a reference, which pfs_entry_clear() drops. */
typedef struct {
    PfsNode *node;
    uint32_t member;
} PfsEntry;

PfsEntry pfs_entry_copy(PfsEntry self);
void pfs_entry_clear(PfsEntry *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsEntry, pfs_entry_clear)

/* Of an entry that is ready. Never reused for another entry. The root's is 1. */
uint64_t pfs_entry_id(PfsEntry self);

/* The inode number of a folder's "." for 1 dot, or of its ".." for 2. */
uint64_t pfs_entry_dots_inode(PfsEntry self, unsigned dots);

typedef struct {
    struct stat stat;
    bool lasting;   /* neither these nor the bytes ever change: a new version is another entry */
    bool rewritten; /* the bytes may have changed although size and mtime have not */
} PfsAttr;

/* An entry as its folder shows it. */
typedef struct {
    char name[NAME_MAX + 1];
    uint64_t cookie; /* above 2; ascends through a listing, and stays with the name while the folder lives */
    PfsEntry entry;  /* empty if it could not be examined */
    PfsAttr attr;    /* unless `ready`, only the inode number and, if known, the type */
    bool ready;
    bool cheap;     /* settling it takes no time worth speaking of */
    bool lasting;   /* the name keeps its entry until PfsViewClient.forget_name says otherwise */
    bool as_stored; /* it is the original of a decoded entry, which a lookup finds but no listing shows */
} PfsChild;

void pfs_child_clear(PfsChild *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsChild, pfs_child_clear)

/* Makes the child ready, which may take a scan. Fails with PFS_NOT_READY if effort forbids that. */
[[nodiscard]] bool pfs_child_settle(PfsChild *self, PfsEffort effort, GError **error);

/* A folder's children at one moment. */
typedef struct PfsListing PfsListing;
typedef bool (*PfsNameTest)(const PfsViewOptions *options, const char *source_name);

typedef struct {
    bool (*get)(PfsListing *self, uint32_t position, PfsChild *child, GError **error);
    uint32_t (*position_after)(PfsListing *self, uint64_t cookie);
    void (*destroy)(PfsListing *self);
    bool (*is_torn)(PfsListing *self, PfsNameTest matters); /* nullptr if it never is */
} PfsListingOps;

struct PfsListing {
    const PfsListingOps *ops;
    uint32_t count;
    bool lasting; /* it holds until PfsViewClient.forget_contents says otherwise */
};

void pfs_listing_free(PfsListing *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsListing, pfs_listing_free)

/* Never waits for a scan, except under `flat`, `merge` and `hide_empty`. Even on failure it sets the child's
 * name, cookie and inode number if it can; the name is otherwise empty. ENOENT means that the child is not
 * shown after all. */
[[nodiscard]] bool pfs_listing_get(PfsListing *self, uint32_t position, PfsChild *child, GError **error);

/* Whether a file that `matters` has lost its name since the listing was made. The children that were got
 * from the listing may then lack that file, or hold it twice. */
bool pfs_listing_is_torn(PfsListing *self, PfsNameTest matters);

/* The position of the first child with a greater cookie. */
uint32_t pfs_listing_position_after(PfsListing *self, uint64_t cookie);

/* How old a listing may be. Reading a huge folder again for each change in it would take all the time. */
typedef enum {
    PFS_LIST_KNOWN,  /* as it was last read, for one who is in the middle of it */
    PFS_LIST_RECENT, /* no older than a few times as long as it takes to read */
    PFS_LIST_EXACT,
} PfsFreshness;

PfsListing *pfs_entry_list(PfsEntry folder, PfsFreshness freshness, GError **error);

/* Waits until the child is ready. Lookups that follow a folder's order set off scans of what comes next. */
[[nodiscard]] bool pfs_entry_lookup(PfsEntry folder, const char *name, PfsChild *child, GError **error);

/* Likewise, but `await` makes the child ready. */
[[nodiscard]] bool pfs_entry_lookup_with(PfsEntry folder, const char *name,
                                         bool (*await)(PfsChild *child, GError **error), PfsChild *child,
                                         GError **error);

/* The functions below take only entries that were ready. */
[[nodiscard]] bool pfs_entry_stat(PfsEntry self, PfsAttr *attr, GError **error);

/* *count falls short only at the end of the file. */
[[nodiscard]] bool pfs_entry_read(PfsEntry self, void *buffer, size_t length, uint64_t offset, size_t *count,
                                  GError **error);

/* SEEK_DATA or SEEK_HOLE, as lseek() has them. */
[[nodiscard]] bool pfs_entry_seek(PfsEntry self, int whence, uint64_t *offset, GError **error);

char *pfs_entry_read_link(PfsEntry self, GError **error);

/* Its reason lives as long as the entry. */
PfsVerdict pfs_entry_verdict(PfsEntry self);

/* The file or folder in the source that the entry comes from. Borrowed. */
PfsFile *pfs_entry_origin(PfsEntry self);

/* The entry's place by source names, relative to the top: "logs/t.tar.gz/a.gz". The caller frees it. */
char *pfs_entry_source_path(PfsEntry self);

/* The POSIX access ACL in its xattr form. Fails with ENODATA if there is none. */
GBytes *pfs_entry_acl(PfsEntry self, GError **error);

/* What a client that caches the view must be told, by entry id. All may be nullptr. */
typedef struct {
    void (*forget_name)(void *data, uint64_t folder, const char *name);
    void (*forget_contents)(void *data, uint64_t entry); /* a folder's listing, or a file's bytes */
    /* Offers bytes of a file that is about to be read. False if the client does not know the id. */
    bool (*push)(void *data, uint64_t file, const void *bytes, size_t size, uint64_t offset);
    void *data;
} PfsViewClient;

/* A client may hold entries by id, counting as the kernel does. True if this hold keeps a node alive that
 * no other did. */
bool pfs_view_hold(PfsEntry entry);
void pfs_view_release(PfsView *self, uint64_t id, uint64_t count);

bool pfs_view_is_held(PfsView *self, uint64_t id);

/* Empty unless the entry's node is alive. */
PfsEntry pfs_view_find(PfsView *self, uint64_t id);
