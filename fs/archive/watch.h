/* Polls the sources of archives, so that a client may cache their names for good. A process that stands
 * inside an archive never passes through the archive's own name, so expiry alone would miss a change. */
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
