/* Bounds the memory of files that the kernel holds. Left alone it would keep every file of a walk, and so our
 * node for it, until the whole machine runs short. Beyond a limit it is asked to drop the oldest names.
 * Folders are spared, as dropping a name breaks getcwd() inside. */
#pragma once
#include "fs/fuse/session.h"

PfsShedding *pfs_shedding_new(struct fuse_session *fuse, uint64_t memory);
void pfs_shedding_free(PfsShedding *self);

/* As pfs_view_hold() does, for a child that is about to be sent. */
void pfs_shedding_hold(PfsShedding *self, fuse_ino_t folder, const PfsChild *child);
