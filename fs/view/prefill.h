/* Sends a scan's output straight into the client's cache, so that the read that follows asks for nothing.
 *
 * A listing hands the client a draft of an unscanned file: an id whose name it must look up again before any
 * use, so that nobody can reach what is stored under it. If the whole output arrives there and proves sound,
 * the draft's id becomes the file's. Otherwise the lookup gives another id, and the client drops the draft.
 *
 * A node is drafted once at most. A stored byte then proves that the client has seen the draft's size of 0,
 * which could otherwise arrive late and replace the true one. */
#pragma once
#include "fs/view/node.h"

/* A file has no members, so its draft can take a member's id. */
#define PFS_DRAFT_MEMBER 1

enum {
    PFS_DRAFT_NONE,
    PFS_DRAFT_OPEN,
    PFS_DRAFT_ADOPTED,
    PFS_DRAFT_VOID,
};

/* For a lookup that is going to wait. A listing that named a draft would make the kernel wait for that
 * lookup. */
void pfs_child_forgo_draft(PfsChild *self);

/* For PfsRecipe.divert, with the node as its data. */
bool pfs_prefill_take(void *node, const PfsScanOutput *output);

/* Decides, before the node is ready. `size` is that of a sound file, or 0. */
void pfs_prefill_finish(PfsNode *node, uint64_t size);
