#include "cache/origin/entries.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr size_t FIRST_ROOM = 64 << 10;
constexpr size_t MAX_ROOM = 1 << 30;

static void
add_entry(GPtrArray *entries, int folder, const struct dirent64 *found)
{
    if (strcmp(found->d_name, ".") == 0 || strcmp(found->d_name, "..") == 0)
        return;
    struct stat info = {.st_mode = DTTOIF(found->d_type)};
    if (found->d_type == DT_UNKNOWN &&
        fstatat(folder, found->d_name, &info, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) != 0 && errno == ENOENT)
        return;
    size_t size = strlen(found->d_name) + 1;
    PfsDiskEntry *entry = g_malloc(sizeof *entry + size);
    entry->inode = found->d_ino;
    entry->type = info.st_mode & S_IFMT;
    memcpy(entry->name, found->d_name, size);
    g_ptr_array_add(entries, entry);
}

/* The kernel keeps a folder locked through one call, so it starts over until one call has room for all. */
static ssize_t
read_from_start(int folder, char **buffer, size_t *room)
{
    for (;; *room *= 4) {
        g_free(*buffer);
        *buffer = g_malloc(*room);
        ssize_t size = lseek(folder, 0, SEEK_SET) == 0 ? getdents64(folder, *buffer, *room) : -1;
        if (size < 0 || size + sizeof(struct dirent64) < *room || *room >= MAX_ROOM)
            return size;
    }
}

GPtrArray *
pfs_disk_entries(int folder, GError **error)
{
    struct stat info;
    size_t room =
        fstat(folder, &info) == 0 ? CLAMP(2 * (size_t)info.st_size, FIRST_ROOM, MAX_ROOM) : FIRST_ROOM;
    g_autofree char *buffer = nullptr;
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
    ssize_t size = read_from_start(folder, &buffer, &room);
    for (; size > 0; size = getdents64(folder, buffer, room)) {
        for (const char *at = buffer; at < buffer + size; at += ((const struct dirent64 *)at)->d_reclen)
            add_entry(entries, folder, (const struct dirent64 *)at);
    }
    if (size == 0)
        return g_steal_pointer(&entries);
    pfs_set_fault(error, errno, "listing a folder");
    return nullptr;
}
