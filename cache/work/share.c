#include "cache/work/share.h"

#include "decode/base/lock.h"
#include "decode/base/refs.h"

/* A worker may come to it after its owner has returned, and then finds nothing left. */
typedef struct {
    PfsScheduler *scheduler;
    void (*run)(void *data, unsigned number);
    void *data;
    unsigned count;
    PfsRefs refs;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t done;
    unsigned started, finished;
} Loop;

static void
loop_unref(void *loop)
{
    if (pfs_refs_drop(&((Loop *)loop)->refs))
        g_free(loop);
}

static bool
next_number(Loop *loop, bool has_finished_one, unsigned *number)
{
    PFS_LOCKED(&loop->lock);
    if (has_finished_one && ++loop->finished == loop->count)
        pthread_cond_signal(&loop->done);
    *number = loop->started;
    loop->started += loop->started < loop->count;
    return *number < loop->count;
}

/* Each who joins invites one more, so that as many join as there are cores to be had. */
static void
join_in(void *data)
{
    Loop *loop = data;
    unsigned number;
    if (!next_number(loop, false, &number))
        return;
    if (number + 1 < loop->count) {
        pfs_refs_add(&loop->refs);
        pfs_schedule(loop->scheduler, PFS_DEMAND, (PfsTask){join_in, loop_unref, loop});
    }
    do
        loop->run(loop->data, number);
    while (next_number(loop, true, &number));
}

void
pfs_share(PfsScheduler *scheduler, unsigned count, void (*run)(void *data, unsigned number), void *data)
{
    if (scheduler == nullptr || count < 2) {
        for (unsigned number = 0; number < count; number++)
            run(data, number);
        return;
    }
    Loop *loop = g_new(Loop, 1);
    *loop = (Loop){scheduler, run, data, count, 1, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0};
    {
        PFS_BUSY(scheduler);
        join_in(loop);
    }
    {
        PFS_LOCKED(&loop->lock);
        while (loop->finished < count)
            pthread_cond_wait(&loop->done, &loop->lock);
    }
    loop_unref(loop);
}
