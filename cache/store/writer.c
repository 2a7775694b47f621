#include "cache/store/writer.h"

#include <stdatomic.h>

#include "decode/base/lock.h"

/* Writes wait this long for others to share their transaction. */
constexpr GTimeSpan BATCH_DELAY = 200 * G_TIME_SPAN_MILLISECOND;
/* Reads that come this close share a transaction. */
constexpr GTimeSpan READING_TIME = 10 * G_TIME_SPAN_MILLISECOND;
constexpr uint64_t SMALL_ITEM = 4 << 10;
constexpr uint64_t SMALL_RESERVE = 256 << 10;
constexpr uint64_t BATCH_BYTES = 2 << 20;

enum {
    SMALL,
    LARGE,
    LANES
};

struct PfsWriter {
    const PfsWriterOps *ops;
    void *data;
    PfsBudget *budget;
    pthread_t thread;
    _Atomic gint64 reading_ends; /* or 0; changed only under the lock */
    pthread_mutex_t lock;        /* guards the rest */
    pthread_cond_t changed;
    GPtrArray *queue;
    uint64_t queued[LANES], writing[LANES]; /* bytes */
    uint64_t added, written;                /* items */
    unsigned waiters;
    bool started, closing;
};

PfsWriter *
pfs_writer_new(const PfsWriterOps *ops, void *data, PfsBudget *budget)
{
    PfsWriter *self = g_new(PfsWriter, 1);
    *self = (PfsWriter){.ops = ops,
                        .data = data,
                        .budget = budget,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER,
                        .queue = g_ptr_array_new()};
    return self;
}

/* Call it with the lock held. It waits for a change or until `deadline`, and ends reading when that is due.
 */
static void
idle(PfsWriter *self, gint64 deadline)
{
    gint64 now = g_get_monotonic_time();
    gint64 reading_ends = self->reading_ends != 0 ? self->reading_ends : G_MAXINT64;
    if (now >= reading_ends) {
        self->reading_ends = 0;
        pthread_mutex_unlock(&self->lock);
        self->ops->end_reading(self->data);
        pthread_mutex_lock(&self->lock);
    } else if (MIN(deadline, reading_ends) == G_MAXINT64) {
        pthread_cond_wait(&self->changed, &self->lock);
    } else if (deadline > now) {
        pfs_wait_at_most(&self->changed, &self->lock, MIN(deadline, reading_ends) - now);
    }
}

static bool
is_batch_full(const PfsWriter *self)
{
    return self->queued[SMALL] + self->queued[LARGE] >= BATCH_BYTES;
}

/* nullptr when the writer closes. */
static GPtrArray *
next_batch(PfsWriter *self, size_t written)
{
    PFS_LOCKED(&self->lock);
    self->written += written;
    pfs_budget_release(self->budget, PFS_USE_UNWRITTEN_INDEXES, self->writing[SMALL] + self->writing[LARGE]);
    self->writing[SMALL] = self->writing[LARGE] = 0;
    pthread_cond_broadcast(&self->changed);
    idle(self, 0); /* however busy the writer is */
    while (self->queue->len == 0 && !self->closing)
        idle(self, G_MAXINT64);
    if (self->queue->len == 0)
        return nullptr;
    gint64 due = g_get_monotonic_time() + BATCH_DELAY;
    while (!self->closing && self->waiters == 0 && !is_batch_full(self) && g_get_monotonic_time() < due)
        idle(self, due);
    GPtrArray *batch = self->queue;
    self->queue = g_ptr_array_new();
    for (size_t lane = 0; lane < LANES; lane++) {
        self->writing[lane] = self->queued[lane];
        self->queued[lane] = 0;
    }
    return batch;
}

static void *
write_batches(void *data)
{
    PfsWriter *self = data;
    size_t count = 0;
    for (GPtrArray *batch; (batch = next_batch(self, count)) != nullptr; g_ptr_array_unref(batch)) {
        count = batch->len;
        self->ops->write(self->data, batch->pdata, count);
    }
    return nullptr;
}

/* Call it with the lock held. */
static bool
start(PfsWriter *self)
{
    if (!self->started)
        self->started = pfs_thread_start(&self->thread, "index-writer", write_batches, self);
    return self->started;
}

void
pfs_writer_start(PfsWriter *self)
{
    PFS_LOCKED(&self->lock);
    start(self);
}

static bool
take_room(PfsWriter *self, size_t lane, uint64_t size)
{
    uint64_t held = self->queued[lane] + self->writing[lane];
    if (self->started && held > (lane == SMALL ? SMALL_RESERVE : 0))
        return pfs_budget_take(self->budget, PFS_USE_UNWRITTEN_INDEXES, size);
    pfs_budget_charge(self->budget, PFS_USE_UNWRITTEN_INDEXES, size);
    return true;
}

void
pfs_writer_add(PfsWriter *self, void *item, uint64_t size)
{
    size_t lane = size <= SMALL_ITEM ? SMALL : LARGE;
    PFS_LOCKED(&self->lock);
    start(self);
    if (!take_room(self, lane, size)) {
        self->waiters++;
        pthread_cond_broadcast(&self->changed);
        while (!take_room(self, lane, size))
            pthread_cond_wait(&self->changed, &self->lock);
        self->waiters--;
    }
    bool was_full = is_batch_full(self);
    g_ptr_array_add(self->queue, item);
    self->added++;
    self->queued[lane] += size;
    if (self->queue->len == 1 || is_batch_full(self) != was_full)
        pthread_cond_broadcast(&self->changed);
}

void
pfs_writer_flush(PfsWriter *self)
{
    PFS_LOCKED(&self->lock);
    self->waiters++;
    pthread_cond_broadcast(&self->changed);
    for (uint64_t added = self->added; self->started && self->written < added;)
        pthread_cond_wait(&self->changed, &self->lock);
    self->waiters--;
}

static bool
set_alarm(PfsWriter *self)
{
    PFS_LOCKED(&self->lock);
    if (start(self) && self->reading_ends == 0) {
        self->reading_ends = g_get_monotonic_time() + READING_TIME;
        pthread_cond_broadcast(&self->changed);
    }
    return self->started;
}

void
pfs_writer_note_reading(PfsWriter *self)
{
    if (self->reading_ends == 0 && !set_alarm(self))
        self->ops->end_reading(self->data);
}

bool
pfs_writer_linger(PfsWriter *self)
{
    PFS_LOCKED(&self->lock);
    for (gint64 end = g_get_monotonic_time() + BATCH_DELAY; !self->closing && g_get_monotonic_time() < end;)
        idle(self, end);
    return !self->closing;
}

void
pfs_writer_free(PfsWriter *self)
{
    {
        PFS_LOCKED(&self->lock);
        self->closing = true;
        pthread_cond_broadcast(&self->changed);
    }
    if (self->started)
        pthread_join(self->thread, nullptr);
    else
        self->ops->write(self->data, self->queue->pdata, self->queue->len);
    g_ptr_array_unref(self->queue);
    g_free(self);
}
