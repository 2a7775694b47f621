#include "decode/container/tar/ownership.h"

#include <linux/limits.h>

#include "decode/container/xattrs.h"

#define XATTR_PREFIX "SCHILY.xattr."

/* No more is kept for one member. Few file systems take as much. */
constexpr size_t XATTRS_MAX = 1 << 20;

static void
add_xattr(PfsTarOwnership *self, const char *escaped, const char *value, size_t size)
{
    /* GNU tar escapes these two, and no others. */
    g_autoptr(GString) name = g_string_new(escaped);
    g_string_replace(name, "%3D", "=", 0);
    g_string_replace(name, "%25", "%", 0);
    if (self->xattrs == nullptr)
        self->xattrs = g_string_new(nullptr);
    if (name->len <= XATTR_NAME_MAX && size <= XATTR_SIZE_MAX && self->xattrs->len < XATTRS_MAX)
        pfs_xattrs_append(self->xattrs, (PfsXattr){name->str, value, size});
}

void
pfs_tar_ownership_read(PfsTarOwnership *self, const char *keyword, size_t width, PfsTarInput *input,
                       uint64_t end)
{
    g_autoptr(GString) record = g_string_new_len(keyword, (gssize)strnlen(keyword, width));
    bool is_uid = strcmp(record->str, "uid=") == 0;
    bool is_gid = strcmp(record->str, "gid=") == 0;
    if (!(is_uid || is_gid || g_str_has_prefix(record->str, XATTR_PREFIX)) ||
        end - input->offset > 3 * XATTR_NAME_MAX + XATTR_SIZE_MAX)
        return;
    for (int byte; (byte = pfs_tar_byte(input, end)) >= 0;)
        g_string_append_c(record, (char)byte);
    char *value = strchr(record->str, '=');
    if (value == nullptr)
        return;
    *value++ = '\0';
    if (is_uid)
        self->has_uid = g_ascii_string_to_unsigned(value, 10, 0, UINT64_MAX, &self->uid, nullptr);
    else if (is_gid)
        self->has_gid = g_ascii_string_to_unsigned(value, 10, 0, UINT64_MAX, &self->gid, nullptr);
    else
        add_xattr(self, record->str + strlen(XATTR_PREFIX), value, record->str + record->len - value);
}

void
pfs_tar_ownership_apply(PfsTarOwnership *self, uint64_t uid, uint64_t gid, PfsMember *member)
{
    member->owner = pfs_owner(self->has_uid ? self->uid : uid, self->has_gid ? self->gid : gid);
    if (self->xattrs != nullptr)
        member->xattrs = self->applied = g_string_free_to_bytes(g_steal_pointer(&self->xattrs));
}

void
pfs_tar_ownership_clear(PfsTarOwnership *self)
{
    if (self->xattrs != nullptr)
        g_string_free(self->xattrs, true);
    g_clear_pointer(&self->applied, g_bytes_unref);
    *self = (PfsTarOwnership){};
}
