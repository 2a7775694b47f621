/* plainfs status [PATH] */
#include "fs/cli/command.h"
#include "fs/cli/output.h"
#include "fs/launch/inquiry.h"
#include "fs/launch/mount_table.h"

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
    if (json_object_get(status, "shared_index_error") != nullptr) {
        g_autofree char *trouble = pfs_json_get_name(status, "shared_index_error");
        pfs_print(PFS_TONE_BAD, "shared", "shared_index is not used: %s", trouble);
    }
    const json_t *prescan = json_object_get(status, "prescan");
    if (json_is_object(prescan))
        pfs_print(PFS_TONE_PLAIN, "prescan", "%s %s",
                  pfs_count_words(pfs_json_count(prescan, "sources"), "file").text,
                  json_is_true(json_object_get(prescan, "finished")) ? "in all, finished" : "so far");
    print_list(json_object_get(status, "scans"), pfs_json_count(status, "scan_count"), "scanning",
               print_scan);
    for (PfsVerdictClass grade = PFS_CLASS_DAMAGED; grade > PFS_CLASS_SOUND; grade--) {
        const char *name = pfs_verdict_class_name(grade);
        uint64_t count = pfs_json_class_count(status, grade);
        if (count > 0 || grade == PFS_CLASS_DAMAGED)
            print_list(json_object_get(status, pfs_json_class_key(grade)), count, name, print_verdict);
    }
}

static void
list_mounts(const GPtrArray *table)
{
    g_autoptr(json_t) result = json_pack("{s[]}", "mounts");
    json_t *mounts = json_object_get(result, "mounts");
    for (unsigned i = 0; i < table->len; i++) {
        const PfsMounted *mounted = table->pdata[i];
        if (!mounted->own)
            continue;
        g_autoptr(json_t) status = pfs_inquire_briefly(mounted->point);
        g_autofree char *source =
            status != nullptr ? pfs_json_get_name(status, "source") : g_strdup(mounted->name);
        pfs_print(status != nullptr ? PFS_TONE_GOOD : PFS_TONE_BAD, status != nullptr ? "mounted" : "dead",
                  "%s on %s", source, mounted->point);
        json_t *item = pfs_json_set_name(json_pack("{sb}", "alive", status != nullptr), "source", source);
        json_array_append_new(mounts, pfs_json_set_name(item, "mount_point", mounted->point));
    }
    if (json_array_size(mounts) == 0)
        pfs_print(PFS_TONE_PLAIN, nullptr, "You have no plainfs mounts.");
    pfs_print_json(result);
}

static PfsExit
run(PfsArguments *arguments, GError **error)
{
    g_autoptr(GPtrArray) table = pfs_mount_table_read();
    if (arguments->path == nullptr) {
        list_mounts(table);
        return PFS_EXIT_OK;
    }
    const PfsMounted *mounted = pfs_mount_table_find(table, arguments->path);
    g_autoptr(GError) cause = nullptr;
    if (mounted == nullptr)
        mounted = pfs_mount_table_find_source(table, arguments->path, &cause);
    /* A path through /proc can reach a mount that our table lacks. */
    if (cause != nullptr && cause->code != ENOENT) {
        pfs_pass_on(error, &cause);
        return PFS_EXIT_FAILURE;
    }
    g_autoptr(json_t) status = pfs_inquire(mounted != nullptr ? mounted->point : arguments->path, error);
    if (status == nullptr)
        return PFS_EXIT_FAILURE;
    print_status(status);
    pfs_print_json(status);
    return pfs_status_may_hide_rows(status) ? PFS_EXIT_FINDINGS : PFS_EXIT_OK;
}

const PfsCommand pfs_command_status = {.name = "status",
                                       .operand = "[PATH]",
                                       .operands = PFS_OPERAND_OPTIONAL,
                                       .purpose = "list your mounts, or show what the one at PATH has met",
                                       .examples = "  plainfs status\n"
                                                   "  plainfs status mnt/2021\n",
                                       .exit_statuses = "  0  all is well\n"
                                                        "  1  the mount has met a file that may lack data\n"
                                                        "  2  PATH is in no mount that answers you\n",
                                       .run = run};
