/* Prepares the next folders for a program that lists one folder after another, as `find` and Spark do with
 * the partitions of a table. Workers read their names and load the indexes of their files, while that program
 * is still busy with the last listing. Nothing is scanned, and only folders on a local disk are prepared. */
#pragma once
#include "fs/tree/tree.h"

typedef struct PfsSiblings PfsSiblings;
PfsSiblings *pfs_siblings_new(void);
void pfs_siblings_free(PfsSiblings *self);

/* Notes that a listing of the folder has begun, and has met files that have an index. */
void pfs_siblings_note_listed(PfsSiblings *self, PfsEntry folder);
