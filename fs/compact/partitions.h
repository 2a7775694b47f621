/* Walks the source to find the folders that `compact` is to work on, each of which is called a *partition*.
 * On the way it finds what interrupted runs have left behind, and the files that symbolic links lead to. */
#pragma once
#include <glib.h>

#include "fs/compact/dates.h"

/* Paths are relative to the source, except for that of a work folder. */
typedef struct {
    /* With both unknown every folder is chosen, and else only those whose period lies within them. */
    PfsPeriod from, to;
    /* Also go where nothing may be joined: into folders whose names begin with "." or "_", and views. */
    bool exporting;
    /* The mount points of plainfs, absolute and ending with nullptr. They only show files that are kept
     * elsewhere, and to list one may take scans. */
    const char *const *views;
    /* For each work folder of an interrupted run, before anything beside it is entered. */
    void (*recover)(void *data, const char *work_path);
    /* For a folder that cannot be listed, or is PFS_LEFT_ALONE. */
    void (*fail)(void *data, const char *path, const GError *error);
    void *data;
} PfsPartitionSearch;

typedef struct {
    char *path;
    bool chosen;
    bool joinable; /* it is neither hidden nor part of a table that lists its files */
} PfsPartition;

typedef struct {
    GArray *folders; /* the PfsPartition of each folder that was entered, before those of its subfolders */
    GHashTable *link_targets; /* the absolute paths that the tree's symbolic links lead to */
} PfsPartitions;

/* `source` is absolute and has no links. */
void pfs_partitions_find(PfsPartitions *self, const char *source, const PfsPartitionSearch *search);
void pfs_partitions_clear(PfsPartitions *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsPartitions, pfs_partitions_clear)
