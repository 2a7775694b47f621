/* What `compact` does to one folder: which files it joins into which, and then doing so. */
#pragma once
#include "fs/tidy/attributes.h"
#include "fs/tidy/cuts.h"
#include "fs/tidy/guard.h"
#include "fs/view/view.h"

/* The same for every folder of a run. */
typedef struct {
    PfsView *view; /* without flat, merge, hide_empty or charset */
    PfsCache *cache;
    PfsCutting cutting;
    PfsGuardFlags flags;
    GHashTable *link_targets; /* the absolute paths that symbolic links lead to */
} PfsCompactor;

typedef struct {
    char *name;
    PfsStamp stamp;
} PfsOldFile;

typedef struct {
    char *name;
    PfsSource *content;
    PfsAttributes attributes;
    uint64_t size; /* on disk, once written */
} PfsNewFile;

typedef struct {
    char *name;
    char *reason;
} PfsKeptFile;

typedef struct {
    const PfsCompactor *compactor;
    char *path;      /* absolute */
    GArray *parts;   /* of PfsOldFile; empty if there is nothing to do */
    GArray *outputs; /* of PfsNewFile */
    GArray *kept;    /* of PfsKeptFile: those that merge would join, and that must not be deleted */
} PfsCompaction;

/* Changes nothing. `path` is relative to the view's top. A folder with a corrupt part is PFS_LEFT_ALONE. */
PfsCompaction *pfs_compaction_plan(const PfsCompactor *compactor, const char *path, GError **error);

/* Adds to *done as it gets through the outputs' content. */
PFS_CHECKED bool pfs_compaction_carry_out(PfsCompaction *self, _Atomic uint64_t *done, GError **error);

void pfs_compaction_free(PfsCompaction *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsCompaction, pfs_compaction_free)
