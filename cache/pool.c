#include "cache/pool.h"

#include "decode/lock.h"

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
