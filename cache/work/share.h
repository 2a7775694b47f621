/* Spreads a loop over the cores that the scheduler has free. The caller takes part, and so never waits for a
 * worker to start. */
#pragma once
#include "cache/work/scheduler.h"

/* Calls `run` for every number below `count`, on this thread and on any workers that are free, and returns
 * when all calls have. Without a scheduler, this thread does it all. */
void pfs_share(PfsScheduler *scheduler, unsigned count, void (*run)(void *data, unsigned number), void *data);
