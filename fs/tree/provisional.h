/* Sends a scan's output straight into the kernel's page cache, so that the read that follows asks for
 * nothing. The kernel takes bytes only for a file whose id it knows, yet nobody may read them before the
 * scan's verdict.
 *
 * So a listing gives the kernel a provisional id for an unscanned file. The kernel must look the name up
 * again before any use, so nobody can reach what is stored under that id. If the whole output arrives there
 * and proves sound, the id becomes the file's own. Otherwise the lookup gives another id, and the kernel
 * drops the provisional one.
 *
 * A node gets such an id once at most. A stored byte then proves that the kernel has seen its size of 0,
 * which could otherwise arrive late and replace the true one. */
#pragma once
#include "fs/tree/node.h"

/* Returns the node's provisional id, or 0 if it is too late for one. */
uint64_t pfs_provisional_open(PfsNode *node);

/* For a lookup that is going to wait. A listing that gave out a provisional id would make the kernel wait for
 * that lookup. */
void pfs_child_forgo_provisional_id(PfsChild *self);

/* For PfsRecipe.divert, with the node as its data. */
bool pfs_provisional_take(void *node, const PfsScanOutput *output);

/* Decides, before the node is ready. `size` is that of a sound file, or 0. */
void pfs_provisional_finish(PfsNode *node, uint64_t size);
