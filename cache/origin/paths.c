#include "cache/origin/paths.h"

#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/syscall.h>

constexpr int MAX_IDLE = 128;
constexpr GTimeSpan LEASE_PAUSE = 10 * G_TIME_SPAN_MILLISECOND;
/* By default, the kernel takes a lease away 45 seconds after the first attempt to open the file. */
constexpr GTimeSpan LEASE_TRIES = 60 * G_TIME_SPAN_SECOND / LEASE_PAUSE;

struct PfsFiles {
    int root;
    PfsFollower follower;
    void *follower_data;
    PfsOpenFiles *pool;
    PfsCounters *counters;
    int high; /* a descriptor with a high number, or -1 */
};

PfsFiles *
pfs_files_new(int root, PfsScheduler *scheduler, PfsCounters *counters, PfsFollower follower, void *data)
{
    struct rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    /* Each call in progress may need a descriptor or two. */
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    unsigned max_idle = MIN(MAX_IDLE, limit.rlim_cur / 4);
    PfsFiles *self = g_new(PfsFiles, 1);
    /* Growing the descriptor table stalls a process for milliseconds once it has threads. The descriptor that
     * grows it now stays open, as a fork would else shrink the table again. */
    int high = fcntl(root, F_DUPFD_CLOEXEC, 2 * max_idle);
    *self = (PfsFiles){root, follower, data, pfs_open_files_new(scheduler, max_idle), counters, high};
    return self;
}

void
pfs_files_free(PfsFiles *self)
{
    pfs_open_files_free(self->pool);
    close(self->root);
    [[maybe_unused]] g_auto(PfsFd) high = self->high;
    g_free(self);
}

int
pfs_files_root(PfsFiles *self)
{
    return self->root;
}

PfsOpenFiles *
pfs_files_pool(PfsFiles *self)
{
    return self->pool;
}

PfsCounters *
pfs_files_counters(PfsFiles *self)
{
    return self->counters;
}

void
pfs_files_close_idle(PfsFiles *self)
{
    pfs_open_files_close_idle(self->pool);
}

/* Returns a descriptor, or a negative errno. A path that is too long for the kernel is taken in pieces. */
static int
open_below(PfsFiles *self, int folder, const char *path, int flags)
{
    const char *cut = strnlen(path, PATH_MAX) == PATH_MAX ? memrchr(path + 1, '/', PATH_MAX - 1) : nullptr;
    if (cut != nullptr) {
        g_autofree char *start = g_strndup(path, cut - path);
        int opened = open_below(self, folder, start, O_PATH | O_DIRECTORY);
        g_auto(PfsFd) middle = MAX(opened, -1);
        return opened >= 0 ? open_below(self, middle, cut + 1, flags) : opened;
    }
    struct open_how how = {.flags = flags | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    for (unsigned shortages = 0, leases = 0;;) {
        int fd = (int)syscall(SYS_openat2, folder, *path != '\0' ? path : ".", &how, sizeof how);
        int code = errno;
        if (fd >= 0)
            return fd;
        if (code == EWOULDBLOCK && leases++ < LEASE_TRIES)
            g_usleep(LEASE_PAUSE);
        else if (code != EMFILE || !pfs_open_files_make_room(self->pool, &shortages))
            return -code;
    }
}

static int
open_path(PfsFiles *self, const char *path, int flags, bool follow, GError **error)
{
    int fd = open_below(self, self->root, path, flags);
    if (fd == -ELOOP && follow) {
        g_autofree char *target = self->follower(self->follower_data, path);
        fd = target != nullptr ? open_below(self, self->root, target, flags) : -ENOENT;
    }
    if (fd < 0)
        pfs_set_fault(error, -fd, "opening %s", *path != '\0' ? path : ".");
    return MAX(fd, -1);
}

int
pfs_files_open(PfsFiles *self, const char *path, int flags, GError **error)
{
    return open_path(self, path, flags, false, error);
}

int
pfs_files_open_target(PfsFiles *self, const char *path, int flags, GError **error)
{
    return open_path(self, path, flags, true, error);
}

GPtrArray *
pfs_files_list(PfsFiles *self, int folder, const char *path, GError **error)
{
    int opened = open_below(self, folder >= 0 ? folder : self->root, path, O_RDONLY | O_DIRECTORY);
    g_auto(PfsFd) fd = MAX(opened, -1);
    if (fd >= 0)
        return pfs_disk_entries(fd, error);
    pfs_set_fault(error, -opened, "listing a folder");
    return nullptr;
}

int
pfs_files_open_place(PfsFiles *self, const char *path, bool follow, GError **error)
{
    return open_path(self, path, O_PATH | (follow ? 0 : O_NOFOLLOW), follow, error);
}

bool
pfs_fault_means_gone(const GError *fault)
{
    return fault->code == ENOENT || fault->code == ENOTDIR || fault->code == ELOOP;
}

bool
pfs_files_stamp(PfsFiles *self, const char *path, bool follow, PfsStamp *stamp, GError **error)
{
    if (!follow && strchr(path, '/') == nullptr)
        return pfs_stamp_at(self->root, path, stamp, error);
    g_auto(PfsFd) fd = pfs_files_open_place(self, path, follow, error);
    return fd >= 0 && pfs_stamp_at(fd, "", stamp, error);
}
