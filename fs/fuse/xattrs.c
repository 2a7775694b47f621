#include "fs/fuse/xattrs.h"

#include <linux/limits.h>

#include "decode/container/xattrs.h"
#include "fs/archive/owners.h"
#include "fs/fuse/calls.h"
#include "fs/fuse/status.h"
#include "fs/tree/access.h"

#define ERROR_XATTR "user.plainfs.error"
#define WARNING_XATTR "user.plainfs.warning"
/* It is not listed, so that `cp -a` does not copy it. */
#define SOURCE_XATTR "user.plainfs.source"

/* A size of 0 asks how long the value is. */
static void
answer(PfsCall *call, GBytes *value, size_t size)
{
    fuse_req_t request = pfs_call_claim(call);
    if (request == nullptr)
        return;
    if (size == 0)
        fuse_reply_xattr(request, g_bytes_get_size(value));
    else if (size < g_bytes_get_size(value))
        fuse_reply_err(request, ERANGE);
    else
        fuse_reply_buf(request, g_bytes_get_data(value, nullptr), g_bytes_get_size(value));
}

/* nullptr for a sound entry. */
static const char *
xattr_for(PfsVerdict verdict)
{
    return verdict.kind == PFS_SOUND             ? nullptr
           : pfs_verdict_is_usable(verdict.kind) ? WARNING_XATTR
                                                 : ERROR_XATTR;
}

/* An archive must not speak for plainfs, nor store an ACL for the kernel to obey. */
static bool
is_shown(const PfsCall *call, const char *name)
{
    return (g_str_has_prefix(name, "user.") && !g_str_has_prefix(name, "user.plainfs.")) ||
           g_str_has_prefix(name, "security.") || (g_str_has_prefix(name, "trusted.") && call->user == 0);
}

/* Of two with one name, the later counts. */
static GBytes *
stored_value_of(PfsCall *call, const char *name)
{
    g_autoptr(GBytes) stored = pfs_owners_xattrs(call->entry, &call->error);
    PfsXattr xattr, found = {};
    for (size_t at = 0; stored != nullptr && pfs_xattrs_next(stored, &at, &xattr);) {
        if (strcmp(xattr.name, name) == 0 && is_shown(call, name))
            found = xattr;
    }
    if (stored != nullptr && found.name == nullptr)
        pfs_set_fault(&call->error, ENODATA, "%s", name);
    return found.name != nullptr ? g_bytes_new(found.value, found.size) : nullptr;
}

static GBytes *
value_of(PfsCall *call, const char *name)
{
    PfsVerdict verdict = pfs_entry_verdict(call->entry);
    if (g_strcmp0(name, xattr_for(verdict)) == 0) {
        char *text = pfs_verdict_describe(verdict);
        return g_bytes_new_take(text, strlen(text));
    }
    if (strcmp(name, SOURCE_XATTR) == 0) {
        g_autofree char *path = pfs_file_path(pfs_entry_origin(call->entry));
        char *absolute = g_build_filename(pfs_view_top(call->session->view), path, nullptr);
        return g_bytes_new_take(absolute, strlen(absolute));
    }
    if (g_str_has_prefix(name, PFS_STATUS_XATTR) && pfs_entry_id(call->entry) == FUSE_ROOT_ID)
        return pfs_status_read(call->session, name, call->user, &call->error);
    bool checks_acls = call->session->options->allow_other;
    if (strcmp(name, PFS_ACL_XATTR) == 0 && checks_acls)
        return pfs_entry_acl(call->entry, &call->error);
    if (call->entry.node->view->options->owners && !g_str_has_prefix(name, "system."))
        return stored_value_of(call, name);
    /* Told that a kind is not supported, ls stops asking for it. */
    bool known_kind = g_str_has_prefix(name, "user.") || (checks_acls && g_str_has_prefix(name, "system."));
    pfs_set_fault(&call->error, known_kind ? ENODATA : EOPNOTSUPP, "%s", name);
    return nullptr;
}

void
pfs_get_xattr(fuse_req_t request, fuse_ino_t id, const char *name, size_t size)
{
    g_auto(PfsCall) call;
    g_autoptr(GBytes) value = pfs_call_begin(&call, request, id) ? value_of(&call, name) : nullptr;
    if (value != nullptr)
        answer(&call, value, size);
}

void
pfs_list_xattrs(fuse_req_t request, fuse_ino_t id, size_t size)
{
    g_auto(PfsCall) call;
    if (!pfs_call_begin(&call, request, id))
        return;
    g_autoptr(GBytes) stored = pfs_owners_xattrs(call.entry, &call.error);
    if (stored == nullptr)
        return;
    GString *list = g_string_new(xattr_for(pfs_entry_verdict(call.entry)));
    if (list->len > 0)
        g_string_append_c(list, '\0');
    PfsXattr xattr;
    for (size_t at = 0; pfs_xattrs_next(stored, &at, &xattr);) {
        size_t length = strlen(xattr.name) + 1;
        if (is_shown(&call, xattr.name) && list->len + length <= XATTR_LIST_MAX)
            g_string_append_len(list, xattr.name, (gssize)length);
    }
    g_autoptr(GBytes) names = g_string_free_to_bytes(list);
    answer(&call, names, size);
}
