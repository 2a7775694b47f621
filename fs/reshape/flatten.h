/* The rules of `flat`: which members of archives show in the folder that holds the archive, and under what
 * names. The member a/b.csv of t.tar shows as t__a__b.csv. Source folders stay folders, and so do folders
 * within an archive that are named like KEY=VALUE. */
#pragma once
#include "fs/reshape/snapshot.h"

/* A folder whose children come into a flat one. */
typedef struct {
    PfsEntry folder;
    char *prefix; /* of their names: the components so far, each followed by "__" */
    bool skipped; /* Spark would skip one of those components */
} PfsFlatInput;

/* An empty array of PfsFlatInput. */
GArray *pfs_flat_inputs_new(void);
void pfs_flat_inputs_add(GArray *inputs, PfsEntry folder, const char *prefix, bool skipped);

/* Immutable. */
typedef struct {
    PfsNameTable *children; /* of PfsCounted, sealed; a subfolder's entry is its first input */
    GHashTable *subfolders; /* the inputs of each, by name */
    GPtrArray *snapshots;   /* the snapshot of each input */
    bool complete;          /* no fault kept an archive closed */
    bool torn;              /* see pfs_listing_is_torn() */
    PfsRefs refs;
} PfsFlattened;

/* Waits for the scans of the archives. `snapshots` holds each input's snapshot. `earlier` may be nullptr. */
PfsFlattened *pfs_flatten(const GArray *inputs, GPtrArray *snapshots, const PfsFlattened *earlier,
                          GError **error);
PfsFlattened *pfs_flattened_ref(PfsFlattened *self);
void pfs_flattened_unref(PfsFlattened *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsFlattened, pfs_flattened_unref)

/* Whether a source folder of this name is shown under it, and gets nothing from the archives beside it. */
bool pfs_flat_leaves_alone(const char *name);
