/* plainfs status MOUNTPOINT */
#include "fs/fuse/status.h"

#include <linux/limits.h>
#include <sys/xattr.h>

#include "fs/cli/command.h"
#include "fs/cli/output.h"

static json_t *
fetch_page(const char *mount_point, uint64_t first, GError **error)
{
    g_autofree char *name = first == 0 ? g_strdup(PFS_STATUS_XATTR)
                                       : g_strdup_printf(PFS_STATUS_XATTR ".%" G_GUINT64_FORMAT, first);
    g_autofree char *text = g_malloc(XATTR_SIZE_MAX);
    ssize_t size = getxattr(mount_point, name, text, XATTR_SIZE_MAX);
    int code = size >= 0 ? ENODATA : errno;
    g_autoptr(json_t) page = size >= 0 ? json_loadb(text, size, 0, NULL) : NULL;
    if (json_is_array(json_object_get(page, "corrupt")))
        return g_steal_pointer(&page);
    if (code == ENODATA || code == EOPNOTSUPP || code == EPERM)
        g_set_error(error, PFS_FAULT, code, "%s is not the mount point of a plainfs mount", mount_point);
    else if (code == EACCES)
        pfs_set_fault(error, code, "the status of %s is for the user who mounted it", mount_point);
    else
        pfs_set_fault(error, code, "asking %s for its status", mount_point);
    return NULL;
}

static json_t *
fetch_status(const char *mount_point, GError **error)
{
    g_autoptr(json_t) status = fetch_page(mount_point, 0, error);
    for (uint64_t first = 0, next = pfs_json_count(status, "next"); next > first;) {
        g_autoptr(json_t) page = fetch_page(mount_point, first = next, error);
        if (page == NULL)
            return NULL;
        for (PfsVerdictClass grade = PFS_CLASS_DAMAGED; grade > PFS_CLASS_SOUND; grade--) {
            const char *list = pfs_verdict_class_name(grade);
            json_array_extend(json_object_get(status, list), json_object_get(page, list));
        }
        next = pfs_json_count(page, "next");
    }
    json_object_del(status, "next");
    return g_steal_pointer(&status);
}

static void
print_usage_of(const json_t *status, const char *key, const char *label)
{
    const json_t *usage = json_object_get(status, key);
    if (json_is_object(usage))
        pfs_print(PFS_TONE_PLAIN, label, "%s of %s", pfs_size_words(pfs_json_count(usage, "bytes")).text,
                  pfs_size_words(pfs_json_count(usage, "budget")).text);
    else
        pfs_print(PFS_TONE_PLAIN, label, "not kept");
}

static void
print_scan(const char *label, const json_t *scan)
{
    g_autofree char *path = pfs_json_get_name(scan, "path");
    uint64_t size = pfs_json_count(scan, "size");
    pfs_print(PFS_TONE_NOTE, label, "%s: %.0f%% of %s", path,
              100 * (double)pfs_json_count(scan, "done") / (double)MAX(size, 1), pfs_size_words(size).text);
}

static void
print_verdict(const char *label, const json_t *source)
{
    g_autofree char *path = pfs_json_get_name(source, "path");
    g_autofree char *kind = pfs_json_get_name(source, "kind");
    g_autofree char *reason = pfs_json_get_name(source, "reason");
    pfs_print(json_is_true(json_object_get(source, "may_hide_rows")) ? PFS_TONE_BAD : PFS_TONE_NOTE, label,
              "%s: %s: %s", path, kind, reason);
}

/* `total` counts those too that the mount has left out of the list. */
static void
print_list(const json_t *list, uint64_t total, const char *label,
           void (*print)(const char *label, const json_t *item))
{
    for (size_t i = 0; i < json_array_size(list); i++)
        print(label, json_array_get(list, i));
    if (total == 0)
        pfs_print(PFS_TONE_GOOD, label, "none");
    else if (total > json_array_size(list))
        pfs_print(PFS_TONE_NOTE, label, "and %" G_GUINT64_FORMAT " more", total - json_array_size(list));
}

static void
print_status(const json_t *status)
{
    g_autofree char *source = pfs_json_get_name(status, "source");
    pfs_print(PFS_TONE_PLAIN, "source", "%s", source);
    pfs_print(PFS_TONE_PLAIN, "decoded", "%s", pfs_size_words(pfs_json_count(status, "decoded_bytes")).text);
    print_usage_of(status, "memory", "memory");
    print_usage_of(status, "spill", "spill");
    print_usage_of(status, "store", "indexes");
    if (json_object_get(status, "shared_index_error") != NULL) {
        g_autofree char *trouble = pfs_json_get_name(status, "shared_index_error");
        pfs_print(PFS_TONE_BAD, "shared", "shared_index is not used: %s", trouble);
    }
    const json_t *prescan = json_object_get(status, "prescan");
    if (json_is_object(prescan))
        pfs_print(PFS_TONE_PLAIN, "prescan", "%s %s",
                  pfs_count_words(pfs_json_count(prescan, "sources"), "source").text,
                  json_is_true(json_object_get(prescan, "finished")) ? "in all, finished" : "so far");
    print_list(json_object_get(status, "scans"), pfs_json_count(status, "scan_count"), "scanning",
               print_scan);
    for (PfsVerdictClass grade = PFS_CLASS_DAMAGED; grade > PFS_CLASS_SOUND; grade--) {
        const char *name = pfs_verdict_class_name(grade);
        uint64_t count = pfs_json_class_count(status, grade);
        if (count > 0 || grade == PFS_CLASS_DAMAGED)
            print_list(json_object_get(status, name), count, name, print_verdict);
    }
}

static bool
may_hide_rows(const json_t *status)
{
    const json_t *odd = json_object_get(status, pfs_verdict_class_name(PFS_CLASS_ODD));
    for (size_t i = 0; i < json_array_size(odd); i++) {
        if (json_is_true(json_object_get(json_array_get(odd, i), "may_hide_rows")))
            return true;
    }
    return pfs_json_class_count(status, PFS_CLASS_DAMAGED) +
               pfs_json_class_count(status, PFS_CLASS_UNREADABLE) >
           0;
}

static PfsExit
run(PfsArguments *arguments, GError **error)
{
    g_autoptr(json_t) status = fetch_status(arguments->path, error);
    if (status == NULL)
        return PFS_EXIT_FAILURE;
    print_status(status);
    pfs_print_json(status);
    return may_hide_rows(status) ? PFS_EXIT_FINDINGS : PFS_EXIT_OK;
}

const PfsCommand pfs_command_status = {.name = "status",
                                       .operand = "MOUNTPOINT",
                                       .purpose = "show scans under way, corrupt sources met and cache use",
                                       .run = run};
