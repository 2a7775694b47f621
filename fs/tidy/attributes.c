#include "fs/tidy/attributes.h"

#include <linux/limits.h>
#include <sys/xattr.h>

#include "cache/origin/trust.h"

static const char *const acl_names[] = {"system.posix_acl_access", "system.posix_acl_default"};

/* These vouch for one file's bytes, and the kernel makes its own. */
static const char *const not_copied[] = {"security.ima", "security.evm", nullptr};

static GHashTable *
xattrs_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
}

static GBytes *
read_xattr(int fd, const char *name)
{
    char value[XATTR_SIZE_MAX];
    ssize_t size = fgetxattr(fd, name, value, sizeof value);
    return size >= 0 ? g_bytes_new(value, size) : nullptr;
}

bool
pfs_attributes_read(PfsAttributes *self, int fd, GError **error)
{
    self->xattrs = xattrs_new();
    if (!pfs_stamp_at(fd, "", &self->stamp, error))
        return false;
    char names[XATTR_LIST_MAX];
    /* Asking for the size first spares the kernel a large buffer where there are none. */
    ssize_t size = flistxattr(fd, nullptr, 0);
    if (size > 0)
        size = flistxattr(fd, names, sizeof names);
    int code = errno;
    if (size < 0 && !pfs_device_lacks_xattrs(self->stamp.device, code))
        return pfs_fault(error, code, "listing xattrs");
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1) {
        if (g_strv_contains(not_copied, names + at))
            continue;
        GBytes *value = read_xattr(fd, names + at);
        if (value == nullptr)
            return pfs_fault(error, errno, "reading the xattr %s", names + at);
        g_hash_table_insert(self->xattrs, g_strdup(names + at), value);
    }
    struct stat info;
    if (fstat(fd, &info) != 0)
        return pfs_fault(error, errno, "examining a file");
    self->atime = info.st_atim;
    return true;
}

static void
copy_xattr(void *name, void *value, void *xattrs)
{
    g_hash_table_insert(xattrs, g_strdup(name), g_bytes_ref(value));
}

PfsAttributes
pfs_attributes_copy(const PfsAttributes *self)
{
    PfsAttributes copy = {self->stamp, self->atime, xattrs_new()};
    g_hash_table_foreach(self->xattrs, copy_xattr, copy.xattrs);
    return copy;
}

void
pfs_attributes_clear(PfsAttributes *self)
{
    g_clear_pointer(&self->xattrs, g_hash_table_unref);
}

static gboolean
is_missing_from(void *name, void *value, void *xattrs)
{
    GBytes *other = g_hash_table_lookup(xattrs, name);
    return other == nullptr || !g_bytes_equal(value, other);
}

static gboolean
is_rule_missing_from(void *name, void *value, void *xattrs)
{
    return (g_str_has_prefix(name, "system.") || g_str_has_prefix(name, "security.")) &&
           is_missing_from(name, value, xattrs);
}

bool
pfs_attributes_same_access(const PfsAttributes *a, const PfsAttributes *b)
{
    return a->stamp.uid == b->stamp.uid && a->stamp.gid == b->stamp.gid && a->stamp.mode == b->stamp.mode &&
           g_hash_table_find(a->xattrs, is_rule_missing_from, b->xattrs) == nullptr &&
           g_hash_table_find(b->xattrs, is_rule_missing_from, a->xattrs) == nullptr;
}

void
pfs_attributes_combine(PfsAttributes *self, const PfsAttributes *other)
{
    g_hash_table_foreach_remove(self->xattrs, is_missing_from, other->xattrs);
    self->stamp.mtime = pfs_later_time(self->stamp.mtime, other->stamp.mtime);
    self->atime = pfs_later_time(self->atime, other->atime);
}

static bool
apply_xattrs(const PfsAttributes *self, int fd, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(acl_names); i++) {
        if (fgetxattr(fd, acl_names[i], nullptr, 0) > 0 && fremovexattr(fd, acl_names[i]) != 0)
            return pfs_fault(error, errno, "removing an inherited ACL");
    }
    /* An ACL may take away the write permission that setting a user's xattr needs. */
    for (int acls = 0; acls <= 1; acls++) {
        GHashTableIter xattrs;
        g_hash_table_iter_init(&xattrs, self->xattrs);
        for (void *name, *value; g_hash_table_iter_next(&xattrs, &name, &value);) {
            g_autoptr(GBytes) present = read_xattr(fd, name);
            if (g_str_has_prefix(name, "system.") == acls &&
                (present == nullptr || !g_bytes_equal(present, value)) &&
                fsetxattr(fd, name, g_bytes_get_data(value, nullptr), g_bytes_get_size(value), 0) != 0)
                return pfs_fault(error, errno, "carrying over the xattr %s", (char *)name);
        }
    }
    return true;
}

bool
pfs_attributes_apply(const PfsAttributes *self, int fd, GError **error)
{
    const PfsStamp *stamp = &self->stamp;
    if (fchown(fd, stamp->uid, stamp->gid) != 0)
        return pfs_fault(error, errno, "carrying over the owner %u:%u", stamp->uid, stamp->gid);
    return apply_xattrs(self, fd, error) &&
           ((fchmod(fd, stamp->mode & 07777) == 0 &&
             futimens(fd, (struct timespec[]){self->atime, stamp->mtime}) == 0) ||
            pfs_fault(error, errno, "carrying over the mode and time"));
}
