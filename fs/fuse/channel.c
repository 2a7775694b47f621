#include "fs/fuse/channel.h"

#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/uio.h>

/* Waking a core that has gone to sleep takes longer than most answers do. So while requests follow each other
 * closely, one thread stays awake for this many microseconds. It gives way to whoever else wants its core. */
constexpr GTimeSpan WATCH = 100;
/* Requests follow closely if one comes within this many microseconds of an answer. */
constexpr GTimeSpan BRISK = 400;

static void
stay_awake(PfsChannel *self, int fd)
{
    if (!self->is_brisk || self->cache->options.decode.threads < 2 ||
        atomic_exchange(&self->is_watched, true))
        return;
    struct pollfd request = {.fd = fd, .events = POLLIN};
    for (gint64 end = g_get_monotonic_time() + WATCH;
         poll(&request, 1, 0) == 0 && g_get_monotonic_time() < end;)
        sched_yield();
    self->cache->counters.calls_awaited += request.revents == POLLIN;
    self->is_watched = false;
}

ssize_t
pfs_channel_read(PfsChannel *self, int fd, void *buffer, size_t size)
{
    stay_awake(self, fd);
    ssize_t count = read(fd, buffer, size);
    self->is_brisk = g_get_monotonic_time() - self->last_answer < BRISK;
    return count;
}

/* Before 3.17, libfuse forgets to ask for parallel lookups, and one slow scan would block its whole folder.
 * The first thing written is the INIT reply, so the flag is added here. */
ssize_t
pfs_channel_write(PfsChannel *self, int fd, struct iovec *parts, int count)
{
    if (!self->greeted && count == 2 && parts[1].iov_len >= FUSE_COMPAT_22_INIT_OUT_SIZE) {
        ((struct fuse_init_out *)parts[1].iov_base)->flags |= FUSE_PARALLEL_DIROPS;
        self->greeted = true;
    }
    self->last_answer = g_get_monotonic_time();
    return writev(fd, parts, count);
}
