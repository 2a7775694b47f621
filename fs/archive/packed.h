/* The node of a file that must be scanned before it can be shown. That is one version of a compressed file or
 * archive in the source, or a member that is compressed, sparse or damaged. To *settle* the node is to get
 * the index of each of its layers. It is then a file, or the top folder of an archive. */
#pragma once
#include "fs/archive/catalog.h"
#include "fs/archive/layers.h"

/* A file whose reading is to fail needs a size, or nobody would read it. */
constexpr int PFS_UNREADABLE_SIZE = 1;

typedef struct PfsPacked PfsPacked;
typedef struct PfsGrowing PfsGrowing;

/* What takes over the node of a source file that is still being written. See growing.h. */
typedef struct {
    /* It is asked once the layers are done, and returns whether it has settled the node as growing. */
    bool (*begin)(PfsPacked *packed, const PfsLayers *layers);
    /* It fails once with ESTALE if it finds that the name needs a new node. */
    bool (*settle)(PfsGrowing *growing, PfsEffort effort, GError **error);
} PfsGrowthFollower;

typedef struct {
    PfsCatalog catalog;
    PfsViewOptions options; /* for its members' names */
    _Atomic bool stale;     /* the source has changed */
    _Atomic gint64 checked; /* when that was last looked into */
    _Atomic bool watched;
} PfsArchive;

struct PfsPacked {
    PfsNode node;
    char *shown;      /* its name in its parent */
    const char *name; /* its source name, in the same allocation */
    uint32_t id;      /* in its parent's catalog, or 0 for a source file */
    uint64_t input_size;
    uint32_t links;
    uint16_t mode;
    bool as_stored; /* see PfsChild.as_stored */
    struct timespec mtime;
    const PfsGrowthFollower *follower; /* nullptr for a member */
    GBytes *extents;                   /* of a sparse member that is not decoded further, or nullptr */

    /* Guarded by the view's lock until `settled`, and constant from then on. */
    _Atomic bool settled;
    PfsLayers layers;
    uint64_t size;

    PfsArchive *archive; /* or nullptr */
    /* Or nullptr. If it is set, it says what the node shows, and the layers and the size do not. */
    PfsGrowing *_Atomic growing;
};

/* The operations of the node itself. Those of an archive's members are added to them in archive.c. */
extern const PfsNodeOps pfs_packed_ops;

/* The node as what it is, or nullptr if it is of another kind or is nullptr itself. */
static inline PfsPacked *
pfs_packed_of(PfsNode *node)
{
    return node != nullptr && node->ops->settle == pfs_packed_ops.settle ? (PfsPacked *)node : nullptr;
}

/* Makes a node whose layers have their `bytes`, `key` and limits. The caller sets the member's fields,
 * starts the layers and publishes it. */
PfsPacked *pfs_packed_new(const PfsNodeOps *ops, PfsKey key, PfsFile *origin, PfsEntry parent,
                          const char *shown, const char *name, PfsLayers layers);

/* The attributes that everything decoded from one source shares, with this type, mode and time. */
void pfs_packed_attr(PfsEntry entry, mode_t mode, struct timespec mtime, PfsAttr *attr);
/* Likewise, from a later stamp of the source. */
void pfs_packed_attr_as_of(PfsEntry entry, const PfsStamp *stamp, mode_t mode, struct timespec mtime,
                           PfsAttr *attr);

/* Guesses what a node that is not settled will show. False if it needs no more scans. */
bool pfs_packed_estimate(PfsPacked *self, PfsEstimate *estimate);

/* Waits for the scans of the layers below the one whose output the node will show, and returns a reference to
 * that one. nullptr if there is none left to scan, or after a fault. */
PfsStream *pfs_packed_last_layer(PfsPacked *self);

/* Whether a settled node is a file that shows what its last layer decoded. */
bool pfs_packed_shows_output(const PfsPacked *self);

/* Looks at an archive's source, and marks the archive stale if that has changed. */
bool pfs_packed_check_stale(PfsPacked *self);

/* For a child that is not ready: an id under which PfsViewClient.push may store its bytes, or 0. It sets
 * attributes, with size 0. The client must use neither until a lookup of the name has returned that id. */
uint64_t pfs_child_provisional_id(PfsChild *self);
