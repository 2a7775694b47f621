/* Finds the folders that `compact` is to work on. Those whose names begin with "." or "_" are not entered. */
#pragma once
#include "fs/tidy/guard.h"

/* Dates are numbers such as 20210101. With both 0 every folder is chosen, and else only those within a
 * KEY=DATE folder in the range. */
typedef struct {
    uint32_t from, to;
} PfsDateRange;

/* Reads "20210101" or "2021-01-01". 0 if it is no date. */
uint32_t pfs_date_parse(const char *text);

/* Paths are relative to the source, except for that of a work folder. */
typedef struct {
    PfsDateRange range;
    /* For each work folder of an interrupted run, before anything beside it is entered. */
    void (*recover)(void *data, const char *work_path);
    /* For a folder that cannot be listed, or is PFS_LEFT_ALONE. */
    void (*fail)(void *data, const char *path, const GError *error);
    void *data;
} PfsPartitionSearch;

typedef struct {
    GPtrArray *by_depth; /* for each depth, an array of the paths of the chosen folders that hold files */
    GHashTable *link_targets; /* the absolute paths that the tree's symbolic links lead to */
} PfsPartitions;

/* `source` is absolute and has no links. */
void pfs_partitions_find(PfsPartitions *self, const char *source, const PfsPartitionSearch *search);
void pfs_partitions_clear(PfsPartitions *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsPartitions, pfs_partitions_clear)
