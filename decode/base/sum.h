/* Keeps the running checksum that a format has of its decoded bytes, such as gzip's CRC-32. The decoder's
 * thread adds the bytes, and may leave the arithmetic to whichever thread has time. */
#pragma once
#include <glib.h>
#include <pthread.h>
#include <stdint.h>

typedef uint32_t (*PfsSumUpdate)(uint32_t value, const void *data, size_t size);

typedef struct {
    /* Set by an owner that keeps all that was added unchanged until it has called pfs_sum_catch_up(). */
    bool may_lag;
    pthread_mutex_t lock; /* guards backlog */
    GQueue backlog;
    pthread_mutex_t summing; /* guards the rest while there is a backlog */
    PfsSumUpdate update;
    uint32_t value;
} PfsSum;

#define PFS_SUM_INIT ((PfsSum){.lock = PTHREAD_MUTEX_INITIALIZER, .summing = PTHREAD_MUTEX_INITIALIZER})
void pfs_sum_clear(PfsSum *self);

/* Call it first, and again after each pfs_sum_finish(). */
void pfs_sum_start(PfsSum *self, PfsSumUpdate update, uint32_t value);
void pfs_sum_add(PfsSum *self, const void *data, size_t size);
/* Adds a stretch whose own checksum is known. `join` gives that of two stretches from the one of each. */
void pfs_sum_append(PfsSum *self, uint32_t (*join)(uint32_t first, uint32_t second, size_t second_size),
                    uint32_t value, size_t size);
uint32_t pfs_sum_finish(PfsSum *self);

/* Safe from any thread. */
void pfs_sum_catch_up(PfsSum *self);
