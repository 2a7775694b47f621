/* Makes the kernel drop the oldest files and folders once their nodes take more memory than the ledger
 * allows. It would else keep them, and so our nodes, until the machine ran short. */
#pragma once
#include "fs/fuse/session.h"

PfsShedding *pfs_shedding_new(PfsSession *session);

/* The scheduler must have stopped. */
void pfs_shedding_free(PfsShedding *self);

/* Like pfs_view_hold(), for a child whose id the kernel is about to get. */
void pfs_shedding_hold(PfsShedding *self, fuse_ino_t folder, const PfsChild *child, fuse_ino_t id);
