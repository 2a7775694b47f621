#include "fs/fuse/shedding.h"

#include <linux/fuse.h>

#include "decode/base/lock.h"

/* About what a decoded file's node takes. */
constexpr int NODE_SIZE = 1024;
/* However short memory is, the newest this many are spared, as a listing would else be lost before its use.
 */
constexpr int MIN_HELD = 1024;
/* An excess of this much cannot come from that many usual nodes, but from huge folders or indexes. Then only
 * the young are spared. */
constexpr uint64_t HEAVY_EXCESS = (uint64_t)4 * MIN_HELD * NODE_SIZE;
constexpr GTimeSpan YOUNG = 200 * G_TIME_SPAN_MILLISECOND;
constexpr int BATCH = 256;
/* For the kernel to say what it has dropped. */
constexpr GTimeSpan PAUSE = 5 * G_TIME_SPAN_MILLISECOND;

/* FUSE_NOTIFY_PRUNE of Linux 6.18, which older headers and libraries lack. It drops inodes that are not in
 * use, and takes no lock on their folder. */
constexpr int NOTIFY_PRUNE = 9;
typedef struct {
    struct fuse_out_header header;
    uint32_t count, padding;
    uint64_t spare;
    uint64_t ids[BATCH];
} Prune;

typedef struct {
    GList link;
    fuse_ino_t id, folder;
    gint64 since; /* it was queued */
    bool is_folder;
    char name[];
} Held;

struct PfsShedding {
    PfsSession *session;
    pthread_mutex_t lock; /* guards the rest */
    GQueue held;          /* oldest first; the kernel may have dropped some by itself */
    bool is_shedding;
};

static size_t
size_of(const char *name)
{
    return sizeof(Held) + strlen(name) + 1;
}

static void
held_free(PfsShedding *self, Held *held)
{
    pfs_budget_release(&self->session->cache->budget, PFS_USE_NODES, size_of(held->name));
    g_free(held);
}

/* Call it with the lock. */
static bool
may_shed_oldest(PfsShedding *self)
{
    const Held *oldest = g_queue_peek_head(&self->held);
    return self->held.length > MIN_HELD ||
           (oldest != nullptr &&
            pfs_budget_excess(&self->session->cache->budget, PFS_USE_NODES) > HEAVY_EXCESS &&
            g_get_monotonic_time() - oldest->since > YOUNG);
}

static Held *
take_oldest(PfsShedding *self)
{
    PFS_LOCKED(&self->lock);
    return may_shed_oldest(self) ? g_queue_pop_head_link(&self->held)->data : nullptr;
}

static void
queue_up(PfsShedding *self, Held *held)
{
    held->since = g_get_monotonic_time();
    PFS_LOCKED(&self->lock);
    g_queue_push_tail_link(&self->held, &held->link);
}

static bool
prune(PfsShedding *self, Held **batch, unsigned count)
{
    Prune message = {
        .header = {.len = offsetof(Prune, ids) + count * sizeof *message.ids, .error = NOTIFY_PRUNE},
        .count = count};
    for (unsigned i = 0; i < count; i++)
        message.ids[i] = batch[i]->id;
    return write(fuse_session_fd(self->session->fuse), &message, message.header.len) >= 0;
}

/* What was in use survives a pruning, and so queues again. An older kernel can only be told to drop a name.
 * That waits for the lookups in its folder, and would take the folder's path from a process that stands in
 * it. */
static void
shed_batch(PfsShedding *self)
{
    PfsSession *session = self->session;
    Held *batch[BATCH];
    unsigned count = 0;
    for (Held *held; count < BATCH && (held = take_oldest(self)) != nullptr;) {
        if (pfs_view_is_held(session->view, held->id))
            batch[count++] = held;
        else
            held_free(self, held);
    }
    session->cache->counters.nodes_shed += count;
    bool pruned = count > 0 && prune(self, batch, count);
    for (Held **held = batch; held < batch + count; held++) {
        if (!pruned && !(*held)->is_folder)
            fuse_lowlevel_notify_inval_entry(session->fuse, (*held)->folder, (*held)->name,
                                             strlen((*held)->name));
        (pruned ? queue_up : held_free)(self, *held);
    }
}

static void
shed(void *data)
{
    PfsShedding *self = data;
    uint64_t excess = pfs_budget_excess(&self->session->cache->budget, PFS_USE_NODES);
    for (uint64_t batches = MIN(excess / NODE_SIZE / BATCH, 15) + 1; batches > 0; batches--)
        shed_batch(self);
    g_usleep(PAUSE);
}

static void
end_shedding(void *data)
{
    PfsShedding *self = data;
    PFS_LOCKED(&self->lock);
    self->is_shedding = false;
}

static bool
begin_shedding(PfsShedding *self)
{
    PFS_LOCKED(&self->lock);
    bool begins = !self->is_shedding && may_shed_oldest(self);
    self->is_shedding |= begins;
    return begins;
}

PfsShedding *
pfs_shedding_new(PfsSession *session)
{
    PfsShedding *self = g_new(PfsShedding, 1);
    *self = (PfsShedding){.session = session, .lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

void
pfs_shedding_free(PfsShedding *self)
{
    for (GList *link; (link = g_queue_pop_head_link(&self->held)) != nullptr;)
        held_free(self, link->data);
    g_free(self);
}

static Held *
held_new(PfsShedding *self, fuse_ino_t folder, const PfsChild *child, fuse_ino_t id)
{
    Held *held = g_malloc(size_of(child->name));
    *held =
        (Held){.link.data = held, .id = id, .folder = folder, .is_folder = S_ISDIR(child->attr.stat.st_mode)};
    memcpy(held->name, child->name, strlen(child->name) + 1);
    pfs_budget_charge(&self->session->cache->budget, PFS_USE_NODES, size_of(child->name));
    return held;
}

void
pfs_shedding_hold(PfsShedding *self, fuse_ino_t folder, const PfsChild *child, fuse_ino_t id)
{
    PfsCache *cache = self->session->cache;
    if (pfs_view_hold(child->entry))
        queue_up(self, held_new(self, folder, child, id));
    /* A node that was held already may have grown, by its index. */
    if (pfs_budget_excess(&cache->budget, PFS_USE_NODES) > 0 && begin_shedding(self))
        pfs_schedule(cache->scheduler, PFS_AT_ONCE, (PfsTask){shed, end_shedding, self});
}
