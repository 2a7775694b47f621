#include "fs/tidy/disk.h"

#include <stdio.h>

#include "fs/view/names.h"

int
pfs_disk_open_folder(int parent, const char *name, GError **error)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        pfs_set_fault(error, errno, "opening the folder %s", name);
    return fd;
}

int
pfs_disk_create(int folder, const char *name, GError **error)
{
    int fd = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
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

bool
pfs_disk_sync(int fd, GError **error)
{
    return fsync(fd) == 0 || pfs_fault(error, errno, "syncing");
}

GPtrArray *
pfs_disk_list(int folder, GError **error)
{
    g_autoptr(DIR) entries = pfs_open_entries(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    while (entries != NULL) {
        errno = 0;
        const struct dirent *entry = readdir(entries);
        if (entry == NULL && errno == 0)
            return g_steal_pointer(&names);
        if (entry == NULL)
            break;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            g_ptr_array_add(names, g_strdup(entry->d_name));
    }
    pfs_set_fault(error, errno, "listing a folder");
    return NULL;
}

bool
pfs_disk_unlink(int folder, const char *name, GError **error)
{
    return unlinkat(folder, name, 0) == 0 || errno == ENOENT || pfs_fault(error, errno, "deleting %s", name);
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
        g_autoptr(GError) cause = NULL;
        if (pfs_disk_move(from, name, to, free_name, &cause))
            return g_steal_pointer(&free_name);
        if (cause->code != EEXIST) {
            pfs_pass_on(error, &cause);
            return NULL;
        }
    }
}

char *
pfs_sidecar_name(const char *name)
{
    return g_strconcat(".", name, ".crc", NULL);
}
