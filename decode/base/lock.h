/* Scoped locking, timed waits and threads. It uses pthreads because ThreadSanitizer cannot see GMutex. */
#pragma once
#include <glib.h>
#include <pthread.h>

static inline pthread_mutex_t *
pfs_scope_lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void
pfs_scope_unlock(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Holds the mutex until the end of the enclosing block. */
#define PFS_LOCKED(mutex)                                                                                    \
    pthread_mutex_t *G_PASTE(locked_, __LINE__) __attribute__((cleanup(pfs_scope_unlock), unused)) =         \
        pfs_scope_lock(mutex)

/* Like pthread_cond_wait(), but false once the given time has passed. Setting the clock does not affect it.
 */
static inline bool
pfs_wait_at_most(pthread_cond_t *condition, pthread_mutex_t *mutex, gint64 microseconds)
{
    gint64 end = g_get_monotonic_time() + microseconds;
    struct timespec deadline = {end / G_USEC_PER_SEC, end % G_USEC_PER_SEC * 1000};
    return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &deadline) == 0;
}

/* Starts a thread that `top -H` shows under the name, and that leaves all signals to the main thread. */
bool pfs_thread_start(pthread_t *thread, const char *name, void *(*run)(void *data), void *data);
