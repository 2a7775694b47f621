#include "cache/work/pool.h"

#include <stdatomic.h>

#include "cache/work/courtesy.h"
#include "decode/base/lock.h"

#define MAX_QUEUED 1024

typedef struct {
    void (*run)(void *data);
    GDestroyNotify release;
    void *data;
} Job;

struct PfsPool {
    GThreadPool *threads;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t drained;
    unsigned unfinished;
    bool stopped;
};

static bool
is_stopped(PfsPool *self)
{
    PFS_LOCKED(&self->lock);
    return self->stopped;
}

static void
work(void *data, void *pool)
{
    PfsPool *self = pool;
    Job *job = data;
    static _Thread_local bool has_worked;
    if (!has_worked)
        pfs_let_wakers_preempt();
    has_worked = true;
    if (!is_stopped(self))
        job->run(job->data);
    job->release(job->data);
    g_free(job);
    PFS_LOCKED(&self->lock);
    if (--self->unfinished == 0)
        pthread_cond_signal(&self->drained);
}

PfsPool *
pfs_pool_new(unsigned threads)
{
    PfsPool *self = g_new(PfsPool, 1);
    *self = (PfsPool){.lock = PTHREAD_MUTEX_INITIALIZER, .drained = PTHREAD_COND_INITIALIZER};
    self->threads = g_thread_pool_new(work, self, (int)threads, true, NULL);
    return self;
}

void
pfs_pool_stop(PfsPool *self)
{
    PFS_LOCKED(&self->lock);
    self->stopped = true;
    while (self->unfinished > 0)
        pthread_cond_wait(&self->drained, &self->lock);
}

void
pfs_pool_free(PfsPool *self)
{
    pfs_pool_stop(self);
    g_thread_pool_free(self->threads, false, true);
    g_free(self);
}

static bool
admit(PfsPool *self)
{
    PFS_LOCKED(&self->lock);
    bool admitted = !self->stopped && self->unfinished < MAX_QUEUED;
    self->unfinished += admitted;
    return admitted;
}

void
pfs_pool_offer(PfsPool *self, void (*run)(void *data), GDestroyNotify release, void *data)
{
    Job *job = g_new(Job, 1);
    *job = (Job){run, release, data};
    if (admit(self)) {
        g_thread_pool_push(self->threads, job, NULL);
    } else {
        g_free(job);
        release(data);
    }
}

/* A worker may come to it after its owner has returned, and then finds nothing left. */
typedef struct {
    void (*run)(void *data, unsigned number);
    void *data;
    unsigned count;
    _Atomic unsigned refs;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t done;
    unsigned started, finished;
} Shared;

static void
take_share(void *data)
{
    Shared *shared = data;
    PFS_LOCKED(&shared->lock);
    while (shared->started < shared->count) {
        unsigned number = shared->started++;
        pthread_mutex_unlock(&shared->lock);
        shared->run(shared->data, number);
        pthread_mutex_lock(&shared->lock);
        if (++shared->finished == shared->count)
            pthread_cond_signal(&shared->done);
    }
}

static void
shared_unref(void *shared)
{
    if (atomic_fetch_sub(&((Shared *)shared)->refs, 1) == 1)
        g_free(shared);
}

void
pfs_pool_share(PfsPool *self, unsigned count, void (*run)(void *data, unsigned number), void *data)
{
    unsigned threads = self != NULL ? g_thread_pool_get_max_threads(self->threads) : 0;
    unsigned takers = MAX(MIN(threads, count), 1);
    Shared *shared = g_new(Shared, 1);
    *shared = (Shared){run, data, count, takers, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0};
    for (unsigned i = 1; i < takers; i++)
        pfs_pool_offer(self, take_share, shared_unref, shared);
    take_share(shared);
    {
        PFS_LOCKED(&shared->lock);
        while (shared->finished < count)
            pthread_cond_wait(&shared->done, &shared->lock);
    }
    shared_unref(shared);
}
