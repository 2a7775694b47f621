/* Pushes into the kernel's page cache what the reader of one long file will want next, where the kernel's own
 * read-ahead falls short.
 *
 * It has none for one who reads from the end, as tac and tail do, and would ask for every few pages. For one
 * who reads forward, it allocates the pages on the reader's own thread, which costs half as much as a grep of
 * them. A push moves that work to another core. That pays only for a plain file, since a decoded one keeps
 * the other cores busy. */
#pragma once
#include "fs/tree/tree.h"

typedef struct PfsLongReads PfsLongReads;
PfsLongReads *pfs_long_reads_new(void);
void pfs_long_reads_free(PfsLongReads *self);

/* Notes a read of `count` bytes for the page cache. Call it after answering. */
void pfs_long_reads_note(PfsEntry file, uint64_t offset, size_t count);
