#include "fs/fuse/notices.h"

#include "decode/base/lock.h"

constexpr GTimeSpan TICK = 250 * G_TIME_SPAN_MILLISECOND;

struct PfsNotices {
    PfsSession *session;
    void (*on_exit)(void *data);
    void *data;
    pthread_t thread;
    pthread_mutex_t lock; /* guards the rest; never held while notifying, which takes the kernel's locks */
    pthread_cond_t stop;
    bool stopping;
    GArray *listed; /* the folders listed since the last tick */
};

static void
forget_name(void *fuse, uint64_t folder, const char *name)
{
    fuse_lowlevel_notify_inval_entry(fuse, folder, name, strlen(name));
}

static void
forget_contents(void *fuse, uint64_t entry)
{
    fuse_lowlevel_notify_inval_inode(fuse, entry, 0, 0);
}

static bool
push(void *fuse, uint64_t file, const void *bytes, size_t size, uint64_t offset)
{
    struct fuse_bufvec data = FUSE_BUFVEC_INIT(size);
    data.buf[0].mem = (void *)bytes;
    return fuse_lowlevel_notify_store(fuse, file, (off_t)offset, &data, FUSE_BUF_NO_SPLICE) == 0;
}

void
pfs_notices_expire_listing(PfsNotices *self, fuse_ino_t folder)
{
    PFS_LOCKED(&self->lock);
    if (self->listed->len == 0 || g_array_index(self->listed, fuse_ino_t, self->listed->len - 1) != folder)
        g_array_append_val(self->listed, folder);
}

/* Waits for the next tick and returns the folders listed before it, or nullptr at the end. */
static GArray *
next_tick(PfsNotices *self)
{
    PFS_LOCKED(&self->lock);
    if (!self->stopping)
        pfs_wait_at_most(&self->stop, &self->lock, TICK);
    if (self->stopping)
        return nullptr;
    GArray *listed = self->listed;
    self->listed = g_array_new(false, false, sizeof(fuse_ino_t));
    return listed;
}

static void *
keep_time(void *data)
{
    PfsNotices *self = data;
    PfsSession *session = self->session;
    /* Waiting one more tick lets the kernel finish storing a listing before it is told to drop it. */
    g_autoptr(GArray) due = g_array_new(false, false, sizeof(fuse_ino_t));
    for (GArray *listed; (listed = next_tick(self)) != nullptr; due = listed) {
        if (fuse_session_exited(session->fuse))
            self->on_exit(self->data);
        for (unsigned i = 0; i < due->len; i++)
            forget_contents(session->fuse, g_array_index(due, fuse_ino_t, i));
        g_array_unref(due);
        pfs_view_tick(session->view);
    }
    return nullptr;
}

PfsNotices *
pfs_notices_new(PfsSession *session, void (*on_exit)(void *data), void *data)
{
    pfs_view_set_client(session->view, &(PfsViewClient){forget_name, forget_contents, push, session->fuse});
    PfsNotices *self = g_new(PfsNotices, 1);
    *self = (PfsNotices){.session = session,
                         .on_exit = on_exit,
                         .data = data,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .stop = PTHREAD_COND_INITIALIZER,
                         .listed = g_array_new(false, false, sizeof(fuse_ino_t))};
    if (!pfs_thread_start(&self->thread, "clock", keep_time, self))
        g_error("cannot start a thread");
    return self;
}

void
pfs_notices_free(PfsNotices *self)
{
    {
        PFS_LOCKED(&self->lock);
        self->stopping = true;
        pthread_cond_signal(&self->stop);
    }
    pthread_join(self->thread, nullptr);
    g_array_unref(self->listed);
    g_free(self);
}
