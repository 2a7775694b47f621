#include "fs/launch/inquiry.h"

#include <linux/limits.h>
#include <sys/xattr.h>

#include "fs/fuse/status.h"

static json_t *
fetch_page(const char *mount_point, uint64_t first, GError **error)
{
    g_autofree char *name = first == 0 ? g_strdup(PFS_STATUS_XATTR)
                                       : g_strdup_printf(PFS_STATUS_XATTR ".%" G_GUINT64_FORMAT, first);
    g_autofree char *text = g_malloc(XATTR_SIZE_MAX);
    ssize_t size = getxattr(mount_point, name, text, XATTR_SIZE_MAX);
    int code = size >= 0 ? ENODATA : errno;
    g_autoptr(json_t) page = size >= 0 ? json_loadb(text, size, 0, nullptr) : nullptr;
    if (json_is_array(json_object_get(page, pfs_json_class_key(PFS_CLASS_DAMAGED))))
        return g_steal_pointer(&page);
    if (code == ENODATA || code == EOPNOTSUPP || code == EPERM)
        g_set_error(error, PFS_FAULT, code, "%s is not in a plainfs mount; plainfs status lists yours",
                    mount_point);
    else if (code == ENOTCONN || code == ECONNABORTED)
        g_set_error(error, PFS_FAULT, code, "the mount on %s has died; plainfs unmount clears it",
                    mount_point);
    else if (code == EACCES)
        pfs_set_fault(error, code, "the status of %s is for the user who mounted it", mount_point);
    else
        pfs_set_fault(error, code, "asking %s for its status", mount_point);
    return nullptr;
}

json_t *
pfs_inquire(const char *mount_point, GError **error)
{
    g_autoptr(json_t) status = fetch_page(mount_point, 0, error);
    for (uint64_t first = 0, next = pfs_json_count(status, "next"); next > first;) {
        g_autoptr(json_t) page = fetch_page(mount_point, first = next, error);
        if (page == nullptr)
            return nullptr;
        for (PfsVerdictClass grade = PFS_CLASS_DAMAGED; grade > PFS_CLASS_SOUND; grade--) {
            const char *list = pfs_json_class_key(grade);
            json_array_extend(json_object_get(status, list), json_object_get(page, list));
        }
        next = pfs_json_count(page, "next");
    }
    json_object_del(status, "next");
    return g_steal_pointer(&status);
}

json_t *
pfs_inquire_briefly(const char *mount_point)
{
    g_autofree char *text = g_malloc(XATTR_SIZE_MAX);
    ssize_t size = getxattr(mount_point, PFS_BRIEF_STATUS_XATTR, text, XATTR_SIZE_MAX);
    return size > 0 ? json_loadb(text, size, 0, nullptr) : nullptr;
}

bool
pfs_status_may_hide_rows(const json_t *status)
{
    const json_t *odd = json_object_get(status, pfs_json_class_key(PFS_CLASS_ODD));
    for (size_t i = 0; i < json_array_size(odd); i++) {
        if (json_is_true(json_object_get(json_array_get(odd, i), "may_hide_rows")))
            return true;
    }
    return pfs_json_class_count(status, PFS_CLASS_DAMAGED) +
               pfs_json_class_count(status, PFS_CLASS_UNREADABLE) >
           0;
}
