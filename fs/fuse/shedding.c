#include "fs/fuse/shedding.h"

#include "decode/base/lock.h"

/* About what a decoded file's node takes. Together, nodes may take as much as `memory=` once more. */
#define NODE_SIZE 1024
#define MIN_HELD 1024
#define SLACK 256

typedef struct {
    GList link;
    fuse_ino_t folder;
    char name[];
} Held;

struct PfsShedding {
    struct fuse_session *fuse;
    uint64_t limit;
    pthread_t thread;     /* its own, because dropping a name waits for the slow lookups in its folder */
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    GQueue held; /* oldest first; the kernel may have dropped some by itself */
    bool started, stopping;
};

static Held *
next_surplus(PfsShedding *self)
{
    PFS_LOCKED(&self->lock);
    while (!self->stopping && self->held.length <= self->limit)
        pthread_cond_wait(&self->changed, &self->lock);
    return self->stopping ? NULL : g_queue_pop_head_link(&self->held)->data;
}

static void *
shed(void *data)
{
    PfsShedding *self = data;
    for (Held *held; (held = next_surplus(self)) != NULL; g_free(held))
        fuse_lowlevel_notify_inval_entry(self->fuse, held->folder, held->name, strlen(held->name));
    return NULL;
}

PfsShedding *
pfs_shedding_new(struct fuse_session *fuse, uint64_t memory)
{
    PfsShedding *self = g_new(PfsShedding, 1);
    *self = (PfsShedding){.fuse = fuse,
                          .limit = MAX(memory / NODE_SIZE, MIN_HELD),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER};
    return self;
}

void
pfs_shedding_free(PfsShedding *self)
{
    {
        PFS_LOCKED(&self->lock);
        self->stopping = true;
        pthread_cond_signal(&self->changed);
    }
    if (self->started)
        pthread_join(self->thread, NULL);
    for (GList *link; (link = g_queue_pop_head_link(&self->held)) != NULL;)
        g_free(link->data);
    g_free(self);
}

void
pfs_shedding_hold(PfsShedding *self, fuse_ino_t folder, const PfsChild *child)
{
    if (!pfs_view_hold(child->entry) || S_ISDIR(child->attr.stat.st_mode))
        return;
    size_t size = strlen(child->name) + 1;
    Held *held = g_malloc(sizeof *held + size);
    *held = (Held){.link.data = held, .folder = folder};
    memcpy(held->name, child->name, size);
    PFS_LOCKED(&self->lock);
    g_queue_push_tail_link(&self->held, &held->link);
    if (self->held.length <= self->limit + SLACK)
        return;
    if (!self->started)
        self->started = pthread_create(&self->thread, NULL, shed, self) == 0;
    pthread_cond_signal(&self->changed);
}
