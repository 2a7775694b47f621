#include "fs/tidy/disk.h"

#include <linux/openat2.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "cache/work/scheduler.h"
#include "cache/work/share.h"
#include "fs/tree/names.h"

constexpr int MANY_FILES = 64;
constexpr int DELETERS = 8;

int
pfs_disk_open_folder(int parent, const char *name, GError **error)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        pfs_set_fault(error, errno, "opening the folder %s", name);
    return fd;
}

int
pfs_disk_open_path(const char *path, GError **error)
{
    struct open_how how = {.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    if (fd < 0)
        pfs_set_fault(error, errno, "opening the folder %s", path);
    return fd;
}

bool
pfs_disk_is_read_only(int fd)
{
    struct statvfs space;
    return fstatvfs(fd, &space) == 0 && (space.f_flag & ST_RDONLY) != 0;
}

int
pfs_disk_open_file(int folder, const char *name, GError **error)
{
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        pfs_set_fault(error, errno, "opening %s", name);
    return fd;
}

int
pfs_disk_create(int folder, const char *name, GError **error)
{
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        pfs_set_fault(error, errno, "creating %s", name);
    return fd;
}

bool
pfs_disk_write(int fd, const void *data, size_t size, uint64_t offset, GError **error)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done)));
        if (count <= 0)
            return pfs_fault(error, count < 0 ? errno : EIO, "writing");
        done += count;
    }
    return true;
}

typedef struct {
    PfsSource source;
    int fd;
} OpenFile;

static bool
read_open_file(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    size_t count;
    return pfs_read_fully(((OpenFile *)source)->fd, buffer, length, offset, &count, error) &&
           (count == length || pfs_fault(error, ESTALE, "the file has shrunk"));
}

static void
free_open_file(PfsSource *source)
{
    g_free(source);
}

PfsSource *
pfs_disk_source(int fd, uint64_t size)
{
    static const PfsSourceOps ops = {read_open_file, free_open_file};
    OpenFile *self = g_new(OpenFile, 1);
    pfs_source_init(&self->source, &ops, size);
    self->fd = fd;
    return &self->source;
}

bool
pfs_disk_sync(int fd, GError **error)
{
    return fsync(fd) == 0 || pfs_fault(error, errno, "syncing");
}

int
pfs_disk_make_folder(int parent, const char *name, GError **error)
{
    if (mkdirat(parent, name, 0700) == 0)
        return pfs_disk_open_folder(parent, name, error);
    pfs_set_fault(error, errno, "making the folder %s", name);
    return -1;
}

bool
pfs_disk_probe(int folder, const char *name, PfsStamp *stamp, GError **error)
{
    g_autoptr(GError) cause = nullptr;
    *stamp = (PfsStamp){};
    return pfs_stamp_at(folder, name, stamp, &cause) || cause->code == ENOENT || pfs_pass_on(error, &cause);
}

static int
compare_entries(const void *a, const void *b)
{
    return strcmp((*(PfsDiskEntry *const *)a)->name, (*(PfsDiskEntry *const *)b)->name);
}

GPtrArray *
pfs_disk_list(int folder, GError **error)
{
    GPtrArray *entries = pfs_disk_entries(folder, error);
    if (entries != nullptr)
        g_ptr_array_sort(entries, compare_entries);
    return entries;
}

bool
pfs_disk_unlink(int folder, const char *name, GError **error)
{
    return unlinkat(folder, name, 0) == 0 || errno == ENOENT || pfs_fault(error, errno, "deleting %s", name);
}

bool
pfs_disk_remove_if_empty(int parent, const char *name, GError **error)
{
    return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT || errno == ENOTEMPTY ||
           errno == EEXIST || pfs_fault(error, errno, "removing the folder %s", name);
}

bool
pfs_disk_make_writable(int parent, const char *name, const PfsStamp *stamp, GError **error)
{
    return (stamp->mode & S_IRWXU) == S_IRWXU ||
           fchmodat(parent, name, (stamp->mode & 07777) | S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0 ||
           pfs_fault(error, errno, "making %s writable", name);
}

typedef struct {
    int folder;
    const GPtrArray *children;
} Doomed;

static void
try_unlink(void *data, unsigned number)
{
    const Doomed *doomed = data;
    unlinkat(doomed->folder, ((PfsDiskEntry *)doomed->children->pdata[number])->name, 0);
}

/* Freeing a file's blocks may wait for the disk, which can serve several at once. What this fails to delete
 * is for the caller to deal with. */
static void
thin_out(int folder)
{
    g_autoptr(GPtrArray) children = pfs_disk_list(folder, nullptr);
    if (children == nullptr || children->len < MANY_FILES)
        return;
    PfsScheduler *scheduler = pfs_scheduler_new_started(DELETERS);
    pfs_share(scheduler, children->len, try_unlink, &(Doomed){folder, children});
    pfs_scheduler_free(scheduler);
}

bool
pfs_disk_remove_tree(int parent, const char *name, GError **error)
{
    PfsStamp stamp;
    if (!pfs_disk_probe(parent, name, &stamp, error))
        return false;
    if (stamp.mode == 0)
        return true;
    g_auto(PfsFd) folder =
        pfs_disk_make_writable(parent, name, &stamp, error) ? pfs_disk_open_folder(parent, name, error) : -1;
    if (folder < 0)
        return false;
    thin_out(folder);
    g_autoptr(GPtrArray) children = pfs_disk_list(folder, error);
    for (unsigned i = 0; children != nullptr && i < children->len; i++) {
        const PfsDiskEntry *child = children->pdata[i];
        if (!(S_ISDIR(child->type) ? pfs_disk_remove_tree : pfs_disk_unlink)(folder, child->name, error))
            return false;
    }
    return children != nullptr && pfs_disk_remove_if_empty(parent, name, error);
}

bool
pfs_disk_move(int from, const char *name, int to, const char *new_name, GError **error)
{
    if (renameat2(from, name, to, new_name, RENAME_NOREPLACE) == 0)
        return true;
    /* NFS takes no flags, but a link never overwrites either. */
    if (errno == EINVAL && linkat(from, name, to, new_name, 0) == 0)
        return pfs_disk_unlink(from, name, error);
    return pfs_fault(error, errno, "moving %s", name);
}

char *
pfs_disk_move_beside(int from, const char *name, int to, const char *wanted, GError **error)
{
    for (unsigned number = 1;; number++) {
        g_autofree char *tag = g_strdup_printf("%u", number);
        g_autofree char *free_name = number == 1 ? g_strdup(wanted) : pfs_name_tagged(wanted, tag, 1, false);
        g_autoptr(GError) cause = nullptr;
        if (pfs_disk_move(from, name, to, free_name, &cause))
            return g_steal_pointer(&free_name);
        if (cause->code != EEXIST) {
            pfs_pass_on(error, &cause);
            return nullptr;
        }
    }
}
