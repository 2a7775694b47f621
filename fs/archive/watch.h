/* Polls the source files of large archives, so that the kernel may cache their members' names for good and be
 * told when they change. A process whose working directory is inside an archive never looks up the archive's
 * own name, so letting that name expire would not reveal a change. */
#pragma once
#include "fs/archive/packed.h"

PfsWatch *pfs_watch_new(void);
void pfs_watch_free(PfsWatch *self);

/* Returns whether the archive is watched. Only so many can be, and only on a local disk; the names of the
 * others must expire. */
bool pfs_watch_add(PfsPacked *archive);

/* Tells the client to forget what it has of archives that changed. It returns at once, and a task does
 * the work: a source may hang, and the client may have to wait for a lookup. */
void pfs_watch_poll(PfsView *view);
