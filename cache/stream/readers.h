/* The table in which read-ahead (ahead.h) remembers the latest readers of all streams, to see which of them
 * read forward. There are no file handles, so readers are told apart by where they read. */
#pragma once
#include <pthread.h>

#include "cache/work/pattern.h"

constexpr int PFS_MAX_READERS = 64;

typedef struct {
    uint64_t owner;
    PfsPattern pattern;
    uint64_t job; /* the length of the last stretch given to a worker */
    uint64_t used;
    bool finished;
} PfsReader;

typedef struct {
    pthread_mutex_t lock; /* guards the rest */
    uint64_t clock;
    PfsReader readers[PFS_MAX_READERS];
} PfsReaders;
