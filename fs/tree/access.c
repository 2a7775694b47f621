#include "fs/tree/access.h"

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
        return nullptr;
    g_autofree char *handle = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree void *acl = g_malloc(XATTR_SIZE_MAX);
    ssize_t size = getxattr(handle, PFS_ACL_XATTR, acl, XATTR_SIZE_MAX);
    int code = errno;
    if (size < 0 && pfs_device_lacks_xattrs(stamp.device, code))
        code = ENODATA;
    if (same_file && !pfs_file_recognise(file, &stamp))
        code = ESTALE;
    else if (size >= 0)
        return g_bytes_new(acl, size);
    pfs_set_fault(error, code, "reading the ACL of %s", path);
    return nullptr;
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

/* The read bits of those who may read a file, or read or enter a folder. */
static mode_t
admitted(mode_t permissions, bool folder)
{
    return (permissions | (folder ? permissions << 2 : 0)) & 0444;
}

typedef struct {
    uid_t uid;
    gid_t gid;
    mode_t readers;
    uint64_t acl; /* a hash of whom it admits, or 0 */
} Audience;

static bool
find_audience(PfsEntry entry, Audience *audience)
{
    PfsAttr attr;
    g_autoptr(GError) error = nullptr;
    g_autoptr(GBytes) acl = pfs_entry_acl(entry, &error);
    if ((acl == nullptr && error->code != ENODATA) || !pfs_entry_stat(entry, &attr, nullptr))
        return false;
    bool folder = S_ISDIR(attr.stat.st_mode);
    *audience = (Audience){attr.stat.st_uid, attr.stat.st_gid, admitted(attr.stat.st_mode, folder), 0};
    size_t size = 0;
    const uint8_t *bytes = acl != nullptr ? g_bytes_get_data(acl, &size) : nullptr;
    const struct posix_acl_xattr_entry *item;
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + sizeof *item <= size; at += sizeof *item) {
        item = (const struct posix_acl_xattr_entry *)(bytes + at);
        audience->acl = pfs_key_add_numbers((PfsKey){}, audience->acl, item->e_tag, item->e_id,
                                            admitted(GUINT16_FROM_LE(item->e_perm), folder))
                            .low;
    }
    return true;
}

bool
pfs_access_covers(PfsEntry entry, PfsEntry other)
{
    Audience wide;
    Audience narrow;
    if (!find_audience(entry, &wide) || !find_audience(other, &narrow))
        return false;
    if (wide.readers == 0444 && wide.acl == 0)
        return true;
    if (wide.uid != narrow.uid || (narrow.readers & ~wide.readers) != 0)
        return false;
    return (narrow.readers & 044) == 0 || (wide.gid == narrow.gid && wide.acl == narrow.acl);
}

/* No bytes stand for no ACL. */
static GBytes *
acl_or_nothing(PfsFile *file, GError **error)
{
    g_autoptr(GError) cause = nullptr;
    GBytes *acl = pfs_access_read_acl(file, true, &cause);
    if (acl == nullptr && cause->code == ENODATA)
        return g_bytes_new(nullptr, 0);
    if (acl == nullptr)
        pfs_pass_on(error, &cause);
    return acl;
}

bool
pfs_access_may_have_acl(PfsFile *file)
{
    g_autoptr(GBytes) acl = acl_or_nothing(file, nullptr);
    return acl == nullptr || g_bytes_get_size(acl) > 0;
}

bool
pfs_access_compare(PfsFile *one, PfsFile *other, bool *alike, GError **error)
{
    g_autoptr(GBytes) one_acl = acl_or_nothing(one, error);
    g_autoptr(GBytes) other_acl = one_acl != nullptr ? acl_or_nothing(other, error) : nullptr;
    *alike = other_acl != nullptr && g_bytes_equal(one_acl, other_acl) &&
             one->stamp.uid == other->stamp.uid && one->stamp.gid == other->stamp.gid &&
             admitted(one->stamp.mode, false) == admitted(other->stamp.mode, false);
    return other_acl != nullptr;
}
