/* Scoped locking. It uses pthreads because ThreadSanitizer cannot see GMutex. */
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

static inline struct timespec
pfs_deadline_after(gint64 microseconds)
{
    gint64 end = g_get_real_time() + microseconds;
    return (struct timespec){end / G_USEC_PER_SEC, end % G_USEC_PER_SEC * 1000};
}

/* Like pthread_cond_wait(), but gives up after the given time. */
static inline void
pfs_wait_at_most(pthread_cond_t *condition, pthread_mutex_t *mutex, gint64 microseconds)
{
    struct timespec deadline = pfs_deadline_after(microseconds);
    pthread_cond_timedwait(condition, mutex, &deadline);
}
