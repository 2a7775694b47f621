#include "cache/origin/open_files.h"

#include <unistd.h>

#include "decode/base/lock.h"

constexpr GTimeSpan LOCAL_IDLE_TIME = 10 * G_TIME_SPAN_SECOND;
/* An open remote file ties up a connection, and closing it is the last request before the mount is quiet. */
constexpr GTimeSpan REMOTE_IDLE_TIME = 2 * G_TIME_SPAN_SECOND;
constexpr GTimeSpan SHORTAGE_PAUSE = 20 * G_TIME_SPAN_MILLISECOND;
constexpr int SHORTAGE_TRIES = 50;

struct PfsOpenFiles {
    PfsScheduler *scheduler;
    unsigned max_idle;
    pthread_mutex_t lock; /* guards the rest, the slots, and the fields that PfsOpenFile marks */
    pthread_cond_t returned;
    unsigned loans;
    GQueue idle; /* open files without users, oldest first */
};

struct PfsOpenFile {
    PfsOpenFiles *pool;
    int fd;
    bool remote;
    uint64_t generation;
    PfsReadOrder order;

    /* Guarded by the pool's lock. */
    PfsOpenSlot *slot; /* nullptr once it is only waiting for its users to finish */
    unsigned users;
    gint64 idle_until;
    GList link; /* in the idle queue, or in a Closing */
};

static void
close_file(void *file)
{
    close(((PfsOpenFile *)file)->fd);
    g_free(file);
}

static void
do_nothing([[maybe_unused]] void *file)
{
}

/* Files to close at the end of a block. Declare it before taking the lock, so that it ends after that. */
typedef GQueue Closing;

static void
closing_finish(Closing *self)
{
    for (GList *link; (link = g_queue_pop_head_link(self)) != nullptr;) {
        PfsOpenFile *file = link->data;
        /* As the task's release, the closing happens even if the scheduler has stopped. */
        if (file->remote)
            pfs_schedule(file->pool->scheduler, PFS_AT_ONCE, (PfsTask){do_nothing, close_file, file});
        else
            close_file(file);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Closing, closing_finish)

static void
retire(PfsOpenFile *file, Closing *closing)
{
    file->slot->open = nullptr;
    file->slot = nullptr;
    if (file->users > 0)
        return;
    g_queue_unlink(&file->pool->idle, &file->link);
    g_queue_push_tail_link(closing, &file->link);
}

static void
retire_idle(PfsOpenFiles *self, gint64 now, Closing *closing)
{
    for (GList *link = self->idle.head; link != nullptr;) {
        PfsOpenFile *file = link->data;
        link = link->next;
        if (file->idle_until <= now)
            retire(file, closing);
    }
}

PfsOpenFiles *
pfs_open_files_new(PfsScheduler *scheduler, unsigned max_idle)
{
    PfsOpenFiles *self = g_new(PfsOpenFiles, 1);
    *self = (PfsOpenFiles){.scheduler = scheduler,
                           .max_idle = max_idle,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .returned = PTHREAD_COND_INITIALIZER};
    return self;
}

void
pfs_open_files_free(PfsOpenFiles *self)
{
    g_free(self);
}

PfsOpenFile *
pfs_open_files_borrow(PfsOpenFiles *self, PfsOpenSlot *slot, uint64_t generation)
{
    PFS_LOCKED(&self->lock);
    PfsOpenFile *file = slot->open;
    if (file == nullptr || file->generation < generation)
        return nullptr;
    if (file->users++ == 0)
        g_queue_unlink(&self->idle, &file->link);
    self->loans++;
    return file;
}

PfsOpenFile *
pfs_open_files_adopt(PfsOpenFiles *self, PfsOpenSlot *slot, int fd, uint64_t generation, bool remote)
{
    PfsOpenFile *file = g_new(PfsOpenFile, 1);
    *file = (PfsOpenFile){.pool = self,
                          .fd = fd,
                          .remote = remote,
                          .generation = generation,
                          .order = PFS_READ_ORDER_INIT,
                          .slot = slot,
                          .users = 1,
                          .link.data = file};
    g_auto(Closing) closing = G_QUEUE_INIT;
    PFS_LOCKED(&self->lock);
    if (slot->open != nullptr)
        retire(slot->open, &closing);
    slot->open = file;
    self->loans++;
    return file;
}

int
pfs_open_file_fd(const PfsOpenFile *self)
{
    return self->fd;
}

PfsReadOrder *
pfs_open_file_order(PfsOpenFile *self)
{
    return &self->order;
}

void
pfs_open_file_return(PfsOpenFile *self)
{
    PfsOpenFiles *pool = self->pool;
    g_auto(Closing) closing = G_QUEUE_INIT;
    PFS_LOCKED(&pool->lock);
    pool->loans--;
    if (--self->users > 0)
        return;
    pthread_cond_signal(&pool->returned);
    self->idle_until = g_get_monotonic_time() + (self->remote ? REMOTE_IDLE_TIME : LOCAL_IDLE_TIME);
    g_queue_push_tail_link(self->slot != nullptr ? &pool->idle : &closing, &self->link);
    if (pool->idle.length > pool->max_idle)
        retire(pool->idle.head->data, &closing);
}

void
pfs_open_files_drop(PfsOpenFiles *self, PfsOpenSlot *slot)
{
    g_auto(Closing) closing = G_QUEUE_INIT;
    PFS_LOCKED(&self->lock);
    if (slot->open != nullptr)
        retire(slot->open, &closing);
}

void
pfs_open_files_close_idle(PfsOpenFiles *self)
{
    g_auto(Closing) closing = G_QUEUE_INIT;
    PFS_LOCKED(&self->lock);
    retire_idle(self, g_get_monotonic_time(), &closing);
}

/* A loan ends unless its file system hangs, and so may be waited for without limit. Other descriptors may be
 * held by callers who are waiting here too. */
bool
pfs_open_files_make_room(PfsOpenFiles *self, unsigned *tries)
{
    g_auto(Closing) closing = G_QUEUE_INIT;
    PFS_LOCKED(&self->lock);
    *tries += self->idle.length == 0 && self->loans == 0;
    if (self->idle.length == 0)
        pfs_wait_at_most(&self->returned, &self->lock, SHORTAGE_PAUSE);
    retire_idle(self, G_MAXINT64, &closing);
    return *tries < SHORTAGE_TRIES;
}
