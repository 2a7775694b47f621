/* Worker threads for speculation. Whoever needs a result computes it on their own thread, so nobody ever
 * waits for a job that is still queued. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef struct PfsPool PfsPool;

PfsPool *pfs_pool_new(unsigned threads);

/* Drops the queued jobs and waits for the running ones. */
void pfs_pool_stop(PfsPool *self);

/* Stops it first. */
void pfs_pool_free(PfsPool *self);

/* `release` runs in any case. `run` does not if the queue is too long, or the pool stops first. */
void pfs_pool_offer(PfsPool *self, void (*run)(void *data), GDestroyNotify release, void *data);

/* Calls `run` for every number below `count`, on this thread and on any workers that are free, and returns
 * when all calls have. Without a pool, this thread does it all. */
void pfs_pool_share(PfsPool *self, unsigned count, void (*run)(void *data, unsigned number), void *data);
