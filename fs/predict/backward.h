/* Read-ahead for one who reads a file from its end, as tac and tail do. The kernel has none for them, and
 * would ask for every few pages. */
#pragma once
#include "fs/tree/tree.h"

/* Notes a read of `count` bytes. Call it after answering: it may push what precedes them. */
void pfs_backward_note_read(PfsEntry file, uint64_t offset, size_t count);

typedef struct PfsBackward PfsBackward;
PfsBackward *pfs_backward_new(void);
void pfs_backward_free(PfsBackward *self);
