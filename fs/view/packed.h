/* An entry that takes work to show: one version of a source file to decode, or a member that is encoded,
 * nested, sparse or rejected. Once settled it is a file, or the root of an archive. */
#pragma once
#include "fs/view/catalog.h"
#include "fs/view/layers.h"

typedef struct {
    PfsCatalog catalog;
    PfsViewOptions options; /* for its members' names */
    _Atomic bool stale;     /* the source has changed */
    _Atomic gint64 checked; /* when that was last looked into */
    _Atomic bool watched;
} PfsArchive;

typedef struct {
    PfsNode node;
    char *shown;      /* its name in its parent */
    const char *name; /* its source name, in the same allocation */
    uint32_t id;      /* in its parent's catalog, or 0 for a source file */
    uint64_t input_size;
    uint32_t links;
    uint16_t mode;
    bool as_stored; /* see PfsChild.as_stored */
    struct timespec mtime;
    GBytes *extents; /* of a sparse member that is not decoded further, or NULL */

    /* Guarded by the view's lock until `settled`, and constant from then on. */
    _Atomic bool settled;
    PfsLayers layers;
    uint64_t size;

    PfsArchive *archive; /* or NULL */
} PfsPacked;

/* Whether a regular file of this name is shown through a packed node. */
bool pfs_packed_is_needed(const PfsView *view, const char *name);

PfsNode *pfs_packed_get_file(PfsView *view, PfsEntry parent, const char *shown, const char *path, bool follow,
                             const PfsStamp *stamp);

/* Makes a node whose layers have their `bytes`, `key` and limits. The caller sets the member's fields,
 * starts the layers and publishes it. */
PfsPacked *pfs_packed_new(PfsKey key, PfsFile *origin, PfsEntry parent, const char *shown, const char *name,
                          PfsLayers layers);

/* The attributes that everything decoded from one source shares, with this type, mode and time. */
void pfs_packed_attr(PfsEntry entry, mode_t mode, struct timespec mtime, PfsAttr *attr);
