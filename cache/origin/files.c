#include "cache/origin/files.h"

#include "decode/base/lock.h"

/* O_NONBLOCK keeps a FIFO that took a file's place from hanging us. */
constexpr int READ_FLAGS = O_RDONLY | O_NONBLOCK | O_NOCTTY;

static bool
gives(const PfsFile *self, PfsGift gift)
{
    return pfs_device_gives(self->stamp.device, gift);
}

char *
pfs_file_path(PfsFile *self)
{
    PFS_LOCKED(&self->lock);
    return g_strdup(self->path);
}

void
pfs_file_set_path(PfsFile *self, const char *path)
{
    PFS_LOCKED(&self->lock);
    if (strcmp(self->path, path) != 0) {
        g_free(self->path);
        self->path = g_strdup(path);
    }
}

static const PfsStamp *
latest_locked(const PfsFile *self)
{
    return self->latest != nullptr ? self->latest : &self->stamp;
}

static PfsStamp
latest_stamp(PfsFile *self, uint64_t *generation)
{
    PFS_LOCKED(&self->lock);
    *generation = self->generation;
    return *latest_locked(self);
}

bool
pfs_file_recognise(PfsFile *self, const PfsStamp *stamp)
{
    if (gives(self, PFS_GIVES_INODES))
        return pfs_stamp_same_file(stamp, &self->stamp);
    PFS_LOCKED(&self->lock);
    const PfsStamp *latest = latest_locked(self);
    if (!pfs_stamp_may_succeed(stamp, latest))
        return false;
    bool same = pfs_stamp_same_version(stamp, latest);
    if (self->unsettled || !pfs_stamp_same_state(stamp, latest) || stamp->device != latest->device)
        self->generation++;
    self->unsettled = pfs_stamp_unsettled_for(stamp) > 0;
    if (!same) {
        g_free(self->latest);
        self->latest = g_memdup2(stamp, sizeof *stamp);
    }
    return true;
}

static int
open_same(PfsFile *self, const char *path, const PfsStamp *expected, PfsStamp *found, GError **error)
{
    g_autoptr(GError) cause = nullptr;
    g_auto(PfsFd) fd = self->follow ? pfs_files_open_target(self->files, path, READ_FLAGS, &cause)
                                    : pfs_files_open(self->files, path, READ_FLAGS, &cause);
    if (fd >= 0 && pfs_stamp_at(fd, "", found, &cause) && pfs_stamp_may_succeed(found, expected))
        return g_steal_fd(&fd);
    if (cause == nullptr || pfs_fault_means_gone(cause))
        pfs_set_fault(error, ESTALE, "%s was removed or replaced", path);
    else
        pfs_pass_on(error, &cause);
    return -1;
}

/* Log rotation renames files while they are being read. */
static int
open_renamed(PfsFile *self, const char *path, const PfsStamp *expected)
{
    const char *slash = strrchr(path, '/');
    g_autofree char *folder = g_strndup(path, slash != nullptr ? slash + 1 - path : 0);
    g_autoptr(GPtrArray) entries = pfs_files_list(self->files, -1, folder, nullptr);
    for (unsigned i = 0; entries != nullptr && i < entries->len; i++) {
        const PfsDiskEntry *entry = entries->pdata[i];
        if (entry->inode != expected->inode)
            continue;
        g_autofree char *renamed = g_strconcat(folder, entry->name, nullptr);
        PfsStamp found;
        g_auto(PfsFd) fd = open_same(self, renamed, expected, &found, nullptr);
        /* Under another name, a number that may have been used again is not evidence enough. */
        if (fd >= 0 && (gives(self, PFS_GIVES_INODES) || pfs_stamp_same_size_and_mtime(&found, expected)))
            return g_steal_fd(&fd);
    }
    return -1;
}

static int
reopen(PfsFile *self, const PfsStamp *expected, GError **error)
{
    g_autofree char *path = pfs_file_path(self);
    g_autoptr(GError) cause = nullptr;
    PfsStamp found;
    int fd = open_same(self, path, expected, &found, &cause);
    if (fd < 0 && cause->code == ESTALE)
        fd = open_renamed(self, path, expected);
    if (fd < 0)
        pfs_pass_on(error, &cause);
    return fd;
}

static PfsOpenFile *
borrow(PfsFile *self, GError **error)
{
    PfsOpenFiles *pool = pfs_files_pool(self->files);
    uint64_t generation;
    PfsStamp expected = latest_stamp(self, &generation);
    PfsOpenFile *open = pfs_open_files_borrow(pool, &self->slot, generation);
    if (open != nullptr)
        return open;
    PFS_LOCKED(&self->opening);
    if ((open = pfs_open_files_borrow(pool, &self->slot, generation)) != nullptr)
        return open;
    g_autoptr(GError) cause = nullptr;
    int fd = reopen(self, &expected, &cause);
    if (fd >= 0)
        return pfs_open_files_adopt(pool, &self->slot, fd, generation, !gives(self, PFS_GIVES_LOCAL));
    /* A file that has lost its name can still be read through an older descriptor. */
    if (cause->code != ESTALE || (open = pfs_open_files_borrow(pool, &self->slot, 0)) == nullptr)
        pfs_pass_on(error, &cause);
    return open;
}

static bool
stamp_descriptor(PfsFile *self, PfsStamp *stamp, GError **error)
{
    PFS_WAITING_FOR(self->stamp.device);
    g_autoptr(PfsOpenFile) open = borrow(self, error);
    return open != nullptr && pfs_stamp_at(pfs_open_file_fd(open), "", stamp, error);
}

static bool
stamp_path(PfsFile *self, PfsStamp *stamp)
{
    PFS_WAITING_FOR(self->stamp.device);
    g_autofree char *path = pfs_file_path(self);
    return pfs_files_stamp(self->files, path, self->follow, stamp, nullptr) &&
           pfs_file_recognise(self, stamp);
}

bool
pfs_file_restamp(PfsFile *self, PfsStamp *stamp, GError **error)
{
    if (stamp_path(self, stamp))
        return true;
    if (!S_ISREG(self->stamp.mode))
        return pfs_fault(error, ESTALE, "the file was removed or replaced");
    /* Where a server knows files by their paths, as bindfs does, a descriptor turns to whatever file takes
     * the path. A new one may find this file under its new name. */
    for (int tries = 0; tries < 2; tries++) {
        if (!stamp_descriptor(self, stamp, error))
            return false;
        uint64_t generation;
        PfsStamp expected = latest_stamp(self, &generation);
        if (pfs_stamp_may_succeed(stamp, &expected))
            return true;
        pfs_open_files_drop(pfs_files_pool(self->files), &self->slot);
    }
    return pfs_fault(error, ESTALE, "the file was replaced");
}

bool
pfs_file_is_current(PfsFile *self)
{
    PfsStamp stamp;
    return stamp_path(self, &stamp) && pfs_stamp_same_state(&stamp, &self->stamp);
}

bool
pfs_file_check(PfsFile *self, GError **error)
{
    PfsStamp stamp;
    return stamp_descriptor(self, &stamp, error) &&
           (pfs_stamp_same_state(&stamp, &self->stamp) || pfs_fault(error, ESTALE, "the file has changed"));
}

static struct timespec
harmless_ctime(PfsFile *self)
{
    PFS_LOCKED(&self->lock);
    return self->harmless_ctime;
}

bool
pfs_file_check_content(PfsFile *self, bool (*is_same)(void *data), void *data, GError **error)
{
    PfsStamp stamp;
    if (!stamp_descriptor(self, &stamp, error))
        return false;
    bool looks_the_same = pfs_stamp_same_size_and_mtime(&stamp, &self->stamp);
    if (looks_the_same && pfs_same_time(stamp.ctime, harmless_ctime(self)))
        return true;
    if (looks_the_same)
        pfs_stamp_wait_until_settled(&stamp);
    if (!looks_the_same || !is_same(data))
        return pfs_fault(error, ESTALE, "the file has changed");
    PFS_LOCKED(&self->lock);
    self->harmless_ctime = stamp.ctime;
    return true;
}

bool
pfs_file_is_being_written(PfsFile *self)
{
    g_autoptr(PfsOpenFile) open = gives(self, PFS_GIVES_LEASES) ? borrow(self, nullptr) : nullptr;
    PfsLease lease = open != nullptr ? pfs_lease_take(pfs_open_file_fd(open)) : PFS_LEASE_MEANINGLESS;
    if (lease == PFS_LEASE_TAKEN) /* the descriptor stays open, and a writer would wait for it */
        fcntl(pfs_open_file_fd(open), F_SETLEASE, F_UNLCK);
    return lease == PFS_LEASE_WRITTEN;
}

static bool
read_at(PfsFile *self, bool in_order, void *buffer, size_t length, uint64_t offset, size_t *count,
        GError **error)
{
    PFS_WAITING_FOR(self->stamp.device);
    g_autoptr(PfsOpenFile) open = borrow(self, error);
    if (open == nullptr)
        return false;
    int fd = pfs_open_file_fd(open);
    if (in_order ? pfs_read_in_order(pfs_open_file_order(open), fd, buffer, length, offset, count,
                                     &pfs_files_counters(self->files)->source_bytes_bridged, error)
                 : pfs_read_fully(fd, buffer, length, offset, count, error))
        return true;
    /* After a lost connection, only a new descriptor may work. */
    if (!gives(self, PFS_GIVES_LOCAL))
        pfs_open_files_drop(pfs_files_pool(self->files), &self->slot);
    return false;
}

bool
pfs_file_read_live(PfsFile *self, void *buffer, size_t length, uint64_t offset, size_t *count, GError **error)
{
    return read_at(self, false, buffer, length, offset, count, error);
}

bool
pfs_file_seek(PfsFile *self, int whence, uint64_t *offset, GError **error)
{
    PFS_WAITING_FOR(self->stamp.device);
    g_autoptr(PfsOpenFile) open = borrow(self, error);
    if (open == nullptr)
        return false;
    off_t found = lseek(pfs_open_file_fd(open), (off_t)*offset, whence);
    *offset = found;
    return found >= 0 || pfs_fault(error, errno, "seeking");
}

static bool
file_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    size_t count;
    return read_at((PfsFile *)source, !gives((PfsFile *)source, PFS_GIVES_JUMPS), buffer, length, offset,
                   &count, error) &&
           (count == length || pfs_fault(error, ESTALE, "the file has shrunk"));
}

static void
file_destroy(PfsSource *source)
{
    PfsFile *self = (PfsFile *)source;
    pfs_open_files_drop(pfs_files_pool(self->files), &self->slot);
    g_free(self->latest);
    g_free(self->path);
    g_free(self);
}

PfsFile *
pfs_file_new(PfsFiles *files, const char *path, bool follow, const PfsStamp *stamp)
{
    static const PfsSourceOps ops = {file_read, file_destroy};
    PfsFile *self = g_new(PfsFile, 1);
    *self = (PfsFile){.stamp = *stamp,
                      .files = files,
                      .follow = follow,
                      .opening = PTHREAD_MUTEX_INITIALIZER,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .path = g_strdup(path),
                      .harmless_ctime = stamp->ctime,
                      .unsettled = pfs_stamp_unsettled_for(stamp) > 0};
    pfs_source_init(&self->source, &ops, stamp->size);
    return self;
}

void
pfs_file_unref(PfsFile *self)
{
    pfs_source_unref(&self->source);
}
