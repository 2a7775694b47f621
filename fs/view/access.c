#include "fs/view/access.h"

#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

mode_t
pfs_access_mode(mode_t source, bool executable)
{
    return (source & 0666) | (executable ? (source & 0444) >> 2 : 0);
}

GBytes *
pfs_access_read_acl(PfsFile *file, bool same_file, GError **error)
{
    g_autofree char *path = pfs_file_path(file);
    g_auto(PfsFd) fd = pfs_files_open_place(file->files, path, file->follow, error);
    PfsStamp stamp;
    if (fd < 0 || !pfs_stamp_at(fd, "", &stamp, error))
        return NULL;
    g_autofree char *handle = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree void *acl = g_malloc(XATTR_SIZE_MAX);
    ssize_t size = getxattr(handle, PFS_ACL_XATTR, acl, XATTR_SIZE_MAX);
    int code = errno == EOPNOTSUPP ? ENODATA : errno;
    if (same_file && !pfs_stamp_same_file(&stamp, &file->stamp))
        code = ESTALE;
    else if (size >= 0)
        return g_bytes_new(acl, size);
    pfs_set_fault(error, code, "reading the ACL of %s", path);
    return NULL;
}

GBytes *
pfs_access_derive_acl(GBytes *acl, mode_t mode)
{
    size_t size;
    uint8_t *copy = g_bytes_unref_to_data(g_bytes_ref(acl), &size);
    struct posix_acl_xattr_entry *entry;
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + sizeof *entry <= size; at += sizeof *entry) {
        entry = (struct posix_acl_xattr_entry *)(copy + at);
        entry->e_perm = GUINT16_TO_LE(pfs_access_mode(GUINT16_FROM_LE(entry->e_perm), (mode & 0111) != 0));
    }
    return g_bytes_new_take(copy, size);
}
