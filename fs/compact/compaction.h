/* Plans and carries out what `plainfs compact` does to one folder. It joins many small files of rows, the
 * *parts*, into a few large ones, the *outputs*, which then replace them. */
#pragma once
#include "fs/compact/writer.h"

typedef struct {
    const PfsCompactor *compactor;
    const char *path; /* relative to the source; borrowed */
    int folder;
    PfsStamp listed;    /* the folder, just before it was listed */
    GPtrArray *entries; /* of PfsDiskEntry */
    GPtrArray *files;   /* a PfsPartFile for each file that Spark would read */

    GPtrArray *replaced; /* some of those; empty if there is nothing to do */
    GPtrArray *outputs;  /* of PfsNewFile */
    bool repeats_header; /* see PfsJoining */
    bool lingers;        /* see pfs_exchange_commit() */
} PfsCompaction;

/* Lists the folder, and plans nothing yet. */
PfsCompaction *pfs_compaction_new(const PfsCompactor *compactor, const char *path, GError **error);

/* Plans to join each series. It changes nothing. A folder with a corrupt part is PFS_LEFT_ALONE. */
[[nodiscard]] bool pfs_compaction_plan(PfsCompaction *self, GError **error);

/* Runs the step on each of the files that has not been passed over, on all CPUs. */
typedef bool (*PfsFileStep)(PfsPartFile *file, const PfsCompactor *compactor, int folder, GError **error);
[[nodiscard]] bool pfs_compaction_for_each(const PfsCompaction *self, GPtrArray *files, PfsFileStep step,
                                           GError **error);

/* A folder can be changed in place only if it has no subfolders, on a file system that can be written.
 * Otherwise it is PFS_LEFT_ALONE. */
[[nodiscard]] bool pfs_compaction_check_in_place(const PfsCompaction *self, GError **error);

/* Replaces the files with the outputs, atomically. */
[[nodiscard]] bool pfs_compaction_carry_out(PfsCompaction *self, GError **error);

void pfs_compaction_free(PfsCompaction *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsCompaction, pfs_compaction_free)
