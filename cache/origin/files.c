#include "cache/origin/files.h"

#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "decode/base/lock.h"

#define MAX_IDLE 128
#define IDLE_TIME (10 * G_TIME_SPAN_SECOND)
#define SHORTAGE_PAUSE (20 * G_TIME_SPAN_MILLISECOND)
#define SHORTAGE_TRIES 50
/* O_NONBLOCK keeps a FIFO that took a file's place from hanging us. */
#define READ_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY)

struct PfsFiles {
    int root;
    PfsFollower follower;
    void *follower_data;
    unsigned max_idle;
    pthread_mutex_t lock; /* guards the rest, and the fields that PfsFile marks */
    pthread_cond_t returned;
    unsigned loans;
    GQueue idle; /* open files without users, oldest first */
};

PfsFiles *
pfs_files_new(int root, PfsFollower follower, void *data)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    /* Each call in progress may need a descriptor or two. */
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    PfsFiles *self = g_new(PfsFiles, 1);
    *self = (PfsFiles){.root = root,
                       .follower = follower,
                       .follower_data = data,
                       .max_idle = MIN(MAX_IDLE, limit.rlim_cur / 4),
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .returned = PTHREAD_COND_INITIALIZER};
    /* Growing the descriptor table stalls a process for milliseconds once it has threads. */
    G_GNUC_UNUSED g_auto(PfsFd) high = fcntl(root, F_DUPFD_CLOEXEC, 2 * self->max_idle);
    return self;
}

void
pfs_files_free(PfsFiles *self)
{
    close(self->root);
    g_free(self);
}

static void
close_locked(PfsFile *file)
{
    g_queue_unlink(&file->files->idle, &file->idle_link);
    close(g_steal_fd(&file->fd));
}

static void
close_unused_since(PfsFiles *self, gint64 time)
{
    while (self->idle.head != NULL && ((PfsFile *)self->idle.head->data)->used <= time)
        close_locked(self->idle.head->data);
}

void
pfs_files_close_idle(PfsFiles *self)
{
    PFS_LOCKED(&self->lock);
    close_unused_since(self, g_get_monotonic_time() - IDLE_TIME);
}

/* Returns whether it is worth trying again to open something. A loan always ends, and so may be waited for
 * without limit. Other descriptors may be held by callers who are waiting here too. */
static bool
free_descriptors(PfsFiles *self, unsigned *tries)
{
    PFS_LOCKED(&self->lock);
    *tries += self->idle.length == 0 && self->loans == 0;
    if (self->idle.length == 0)
        pfs_wait_at_most(&self->returned, &self->lock, SHORTAGE_PAUSE);
    close_unused_since(self, G_MAXINT64);
    return *tries < SHORTAGE_TRIES;
}

/* Returns a descriptor, or a negative errno. A path that is too long for the kernel is taken in pieces. */
static int
open_below(PfsFiles *self, int folder, const char *path, int flags)
{
    const char *cut = strnlen(path, PATH_MAX) == PATH_MAX ? memrchr(path + 1, '/', PATH_MAX - 1) : NULL;
    if (cut != NULL) {
        g_autofree char *start = g_strndup(path, cut - path);
        int opened = open_below(self, folder, start, O_PATH | O_DIRECTORY);
        g_auto(PfsFd) middle = MAX(opened, -1);
        return opened >= 0 ? open_below(self, middle, cut + 1, flags) : opened;
    }
    struct open_how how = {.flags = flags | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    for (unsigned tries = 0;;) {
        int fd = (int)syscall(SYS_openat2, folder, *path != '\0' ? path : ".", &how, sizeof how);
        int code = errno;
        if (fd >= 0 || code != EMFILE || !free_descriptors(self, &tries))
            return fd >= 0 ? fd : -code;
    }
}

static int
open_path(PfsFiles *self, const char *path, int flags, bool follow, GError **error)
{
    int fd = open_below(self, self->root, path, flags);
    if (fd == -ELOOP && follow) {
        g_autofree char *target = self->follower(self->follower_data, path);
        fd = target != NULL ? open_below(self, self->root, target, flags) : -ENOENT;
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

GPtrArray *
pfs_files_list(PfsFiles *self, int folder, const char *path, GError **error)
{
    int opened = open_below(self, folder >= 0 ? folder : self->root, path, O_RDONLY | O_DIRECTORY);
    g_auto(PfsFd) fd = MAX(opened, -1);
    if (fd >= 0)
        return pfs_disk_entries(fd, error);
    pfs_set_fault(error, -opened, "listing a folder");
    return NULL;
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
    if (!follow && strchr(path, '/') == NULL)
        return pfs_stamp_at(self->root, path, stamp, error);
    g_auto(PfsFd) fd = pfs_files_open_place(self, path, follow, error);
    return fd >= 0 && pfs_stamp_at(fd, "", stamp, error);
}

char *
pfs_file_path(PfsFile *self)
{
    PFS_LOCKED(&self->files->lock);
    return g_strdup(self->path);
}

void
pfs_file_set_path(PfsFile *self, const char *path)
{
    PFS_LOCKED(&self->files->lock);
    if (strcmp(self->path, path) != 0) {
        g_free(self->path);
        self->path = g_strdup(path);
    }
}

static int
open_same(PfsFile *self, const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    PfsStamp stamp;
    g_auto(PfsFd) fd = open_path(self->files, path, READ_FLAGS, self->follow, &cause);
    if (fd >= 0 && pfs_stamp_at(fd, "", &stamp, &cause) && pfs_stamp_same_file(&stamp, &self->stamp))
        return g_steal_fd(&fd);
    if (cause == NULL || pfs_fault_means_gone(cause))
        pfs_set_fault(error, ESTALE, "%s was removed or replaced", path);
    else
        pfs_pass_on(error, &cause);
    return -1;
}

/* Log rotation renames files while they are being read. Returns the new path, or NULL. */
static char *
find_renamed(PfsFile *self, const char *path)
{
    const char *slash = strrchr(path, '/');
    g_autofree char *folder = g_strndup(path, slash != NULL ? slash + 1 - path : 0);
    g_autoptr(GPtrArray) entries = pfs_files_list(self->files, -1, folder, NULL);
    for (unsigned i = 0; entries != NULL && i < entries->len; i++) {
        const PfsDiskEntry *entry = entries->pdata[i];
        if (entry->inode == self->stamp.inode)
            return g_strconcat(folder, entry->name, NULL);
    }
    return NULL;
}

static int
reopen(PfsFile *self, GError **error)
{
    g_autofree char *path = pfs_file_path(self);
    g_autoptr(GError) cause = NULL;
    int fd = open_same(self, path, &cause);
    g_autofree char *renamed = fd < 0 && cause->code == ESTALE ? find_renamed(self, path) : NULL;
    if (renamed != NULL)
        fd = open_same(self, renamed, NULL);
    if (fd < 0)
        pfs_pass_on(error, &cause);
    return fd;
}

/* Uses the open descriptor, or else adopts *fresh. */
static int
lend(PfsFile *self, int *fresh)
{
    PFS_LOCKED(&self->files->lock);
    if (self->fd < 0)
        self->fd = g_steal_fd(fresh);
    else if (self->users == 0)
        g_queue_unlink(&self->files->idle, &self->idle_link);
    self->users += self->fd >= 0;
    self->files->loans += self->fd >= 0;
    return self->fd;
}

int
pfs_file_borrow(PfsFile *self, GError **error)
{
    g_auto(PfsFd) fresh = -1;
    int fd = lend(self, &fresh);
    if (fd >= 0)
        return fd;
    fresh = reopen(self, error);
    return fresh >= 0 ? lend(self, &fresh) : -1;
}

void
pfs_file_return(PfsFile *self)
{
    PfsFiles *files = self->files;
    PFS_LOCKED(&files->lock);
    files->loans--;
    if (--self->users > 0)
        return;
    pthread_cond_signal(&files->returned);
    self->used = g_get_monotonic_time();
    g_queue_push_tail_link(&files->idle, &self->idle_link);
    if (files->idle.length > files->max_idle)
        close_locked(files->idle.head->data);
}

static bool
stamp_descriptor(PfsFile *self, PfsStamp *stamp, GError **error)
{
    int fd = pfs_file_borrow(self, error);
    if (fd < 0)
        return false;
    bool stamped = pfs_stamp_at(fd, "", stamp, error);
    pfs_file_return(self);
    return stamped;
}

static bool
stamp_path(PfsFile *self, PfsStamp *stamp)
{
    g_autofree char *path = pfs_file_path(self);
    return pfs_files_stamp(self->files, path, self->follow, stamp, NULL) &&
           pfs_stamp_same_file(stamp, &self->stamp);
}

bool
pfs_file_restamp(PfsFile *self, PfsStamp *stamp, GError **error)
{
    if (stamp_path(self, stamp))
        return true;
    if (!S_ISREG(self->stamp.mode))
        return pfs_fault(error, ESTALE, "the file was removed or replaced");
    return stamp_descriptor(self, stamp, error);
}

bool
pfs_file_is_current(PfsFile *self)
{
    PfsStamp stamp;
    return stamp_path(self, &stamp) && pfs_stamp_same_version(&stamp, &self->stamp);
}

bool
pfs_file_check(PfsFile *self, GError **error)
{
    PfsStamp stamp;
    return stamp_descriptor(self, &stamp, error) &&
           (pfs_stamp_same_version(&stamp, &self->stamp) || pfs_fault(error, ESTALE, "the file has changed"));
}

bool
pfs_file_is_being_written(PfsFile *self)
{
    /* A lease belongs to a descriptor, and ends with it, so this one is not shared. */
    g_auto(PfsFd) fd = pfs_device_gives(self->stamp.device, PFS_GIVES_LEASES) ? reopen(self, NULL) : -1;
    return fd >= 0 && pfs_lease_take(fd) == PFS_LEASE_WRITTEN;
}

bool
pfs_read_fully(int fd, void *buffer, size_t length, uint64_t offset, size_t *count, GError **error)
{
    ssize_t got = 1;
    for (*count = 0; *count < length && got > 0; *count += MAX(got, 0))
        got =
            TEMP_FAILURE_RETRY(pread(fd, (char *)buffer + *count, length - *count, (off_t)(offset + *count)));
    /* A file system's own EBADMSG must not pass for a bad index. */
    return got >= 0 || pfs_fault(error, errno == PFS_BAD_INDEX ? EIO : errno, "reading the source");
}

bool
pfs_file_read_live(PfsFile *self, void *buffer, size_t length, uint64_t offset, size_t *count, GError **error)
{
    int fd = pfs_file_borrow(self, error);
    if (fd < 0)
        return false;
    bool done = pfs_read_fully(fd, buffer, length, offset, count, error);
    pfs_file_return(self);
    return done;
}

static bool
file_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    size_t count;
    return pfs_file_read_live((PfsFile *)source, buffer, length, offset, &count, error) &&
           (count == length || pfs_fault(error, ESTALE, "the file has shrunk"));
}

static void
file_destroy(PfsSource *source)
{
    PfsFile *self = (PfsFile *)source;
    PFS_LOCKED(&self->files->lock);
    if (self->fd >= 0)
        close_locked(self);
    g_free(self->path);
    g_free(self);
}

PfsFile *
pfs_file_new(PfsFiles *files, const char *path, bool follow, const PfsStamp *stamp)
{
    static const PfsSourceOps ops = {file_read, file_destroy};
    PfsFile *self = g_new(PfsFile, 1);
    *self = (PfsFile){.stamp = *stamp, .files = files, .follow = follow, .path = g_strdup(path), .fd = -1};
    self->idle_link.data = self;
    pfs_source_init(&self->source, &ops, stamp->size);
    return self;
}

void
pfs_file_unref(PfsFile *self)
{
    pfs_source_unref(&self->source);
}
