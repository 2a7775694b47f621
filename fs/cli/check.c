/* plainfs check SOURCE */
#include "fs/cli/findings.h"
#include "fs/tidy/discard.h"
#include "fs/tree/links.h"
#include "fs/tree/names.h"

#define DEFAULT_MIN_AGE "5m"

static char *quarantine, *min_age_text;
static double min_age; /* in seconds */
static gboolean delete_empty, dry_run, assume_closed;

static const GOptionEntry flags[] = {
    {"quarantine", 0, 0, G_OPTION_ARG_FILENAME, &quarantine, "move damaged files there, under their paths",
     "DIR"},
    {"delete-empty", 0, 0, G_OPTION_ARG_NONE, &delete_empty, "delete compressed files that hold no data",
     nullptr},
    {"min-age", 0, 0, G_OPTION_ARG_FILENAME, &min_age_text,
     "keep a truncated file that is younger, as it may be arriving (" DEFAULT_MIN_AGE ")", "TIME"},
    PFS_FLAG_DRY_RUN(&dry_run),
    PFS_FLAG_ASSUME_CLOSED(&assume_closed),
    G_OPTION_ENTRY_NULL,
};

static bool
parse_min_age(GError **error)
{
    static const char units[] = "smhd";
    static const double seconds[] = {1, 60, 3600, 86400};
    const char *text = min_age_text != nullptr ? min_age_text : DEFAULT_MIN_AGE;
    char *rest;
    min_age = g_ascii_strtod(text, &rest);
    const char *unit = strchr(units, *rest != '\0' ? *rest++ : 's');
    if (!g_ascii_isdigit(*text) || unit == nullptr || *rest != '\0')
        return pfs_refuse(error, "--min-age %s: expected a time such as 0, 90s, 5m, 2h or 1d", text);
    min_age *= seconds[unit - units];
    return true;
}

/* An upload closes its file between two chunks, and a job's work folder holds files that it has yet to
 * finish. */
static bool
is_at_rest(const char *path, const PfsFinding *finding, GError **error)
{
    if (finding->in_pieces)
        return pfs_leave(error, PFS_LEFT_UNSAFE, "it is one of a set of pieces, which must stay together");
    for (const char *name = path, *slash; (slash = strchr(name, '/')) != nullptr; name = slash + 1) {
        if (pfs_name_is_skipped(name))
            return pfs_leave(error, PFS_LEFT_UNSAFE,
                             "it is in the hidden folder %.*s, where a job may be at work",
                             (int)(slash - name), name);
    }
    double age = (double)g_get_real_time() / G_USEC_PER_SEC - (double)finding->stamp.mtime.tv_sec;
    return finding->verdict.kind != PFS_DAMAGE_TRUNCATED || min_age == 0 || age >= min_age ||
           pfs_leave(error, PFS_LEFT_BUSY,
                     "it is younger than %s and may still be arriving; --min-age 0 takes it all the same",
                     min_age_text != nullptr ? min_age_text : DEFAULT_MIN_AGE);
}

static bool
delete_file(const PfsDiscarder *discarder, const char *path, const PfsFinding *finding, json_t *result,
            GError **error)
{
    if (!is_at_rest(path, finding, error) || !pfs_discard_delete(discarder, path, &finding->stamp, error))
        return false;
    pfs_print(PFS_TONE_GOOD, dry_run ? "would delete" : "deleted", "%s", path);
    json_array_append_new(json_object_get(result, "deleted"), pfs_json_path(path));
    return true;
}

static bool
quarantine_file(const PfsDiscarder *discarder, const char *path, const PfsFinding *finding, json_t *result,
                GError **error)
{
    if (finding->nested)
        return pfs_leave(error, PFS_LEFT_UNSAFE, "it is a member of a sound archive");
    if (!is_at_rest(path, finding, error))
        return false;
    g_autofree char *moved = pfs_discard_quarantine(discarder, path, &finding->stamp, quarantine, error);
    if (moved == nullptr)
        return false;
    pfs_print(PFS_TONE_GOOD, dry_run ? "would move" : "quarantined", "%s -> %s", path, moved);
    json_array_append_new(json_object_get(result, "quarantined"),
                          pfs_json_set_name(pfs_json_path(path), "to", moved));
    return true;
}

/* Returns whether nothing failed. */
static bool
act(const PfsFindings *findings, PfsView *view, json_t *result)
{
    PfsDiscarder discarder = {pfs_view_files(view), assume_closed ? PFS_GUARD_ASSUME_CLOSED : 0, dry_run};
    json_object_update_new(result,
                           json_pack("{s[]s[]s[]sb}", "quarantined", "deleted", "kept", "dry_run", dry_run));
    bool succeeded = true;
    for (GTreeNode *node = g_tree_node_first(findings->by_path); node != nullptr;
         node = g_tree_node_next(node)) {
        const char *path = g_tree_node_key(node);
        const PfsFinding *finding = g_tree_node_value(node);
        g_autoptr(GError) error = nullptr;
        if (delete_empty && finding->empty)
            delete_file(&discarder, path, finding, result, &error);
        else if (quarantine != nullptr && pfs_verdict_class(finding->verdict.kind) == PFS_CLASS_DAMAGED)
            quarantine_file(&discarder, path, finding, result, &error);
        if (error != nullptr && error->domain == PFS_LEFT_ALONE) {
            pfs_report_reason(result, "kept", PFS_TONE_NOTE, "kept", path, error->message);
        } else if (error != nullptr) {
            pfs_report_reason(result, "failed", PFS_TONE_BAD, "failed", path, error->message);
            succeeded = false;
        }
    }
    return succeeded;
}

/* A quarantine may lie within the source. What is in it has been dealt with. */
static bool
locate_quarantine(const char *top, char **inside, GError **error)
{
    char real[PATH_MAX];
    if (quarantine == nullptr ||
        (realpath(quarantine, real) == nullptr && errno == ENOENT && *quarantine != '\0'))
        return true;
    if (!g_file_test(quarantine, G_FILE_TEST_IS_DIR))
        return pfs_refuse(error, "--quarantine %s: that is not a folder", quarantine);
    *inside = g_strdup(pfs_path_within(top, real));
    return g_strcmp0(*inside, "") != 0 ||
           pfs_refuse(error, "--quarantine %s: that is SOURCE itself", quarantine);
}

static PfsExit
run(PfsArguments *arguments, GError **error)
{
    PfsSettings *settings = &arguments->settings;
    settings->cache.ignore_stored = settings->cache.verdicts_only = true;
    settings->view.on_error = PFS_ON_ERROR_EMPTY;
    g_auto(PfsWorkspace) workspace = {};
    g_autofree char *left_out = nullptr;
    if (!parse_min_age(error) || !pfs_check_tilde("--quarantine", quarantine, error) ||
        !pfs_workspace_open(&workspace, arguments->path, settings, error) ||
        !locate_quarantine(pfs_view_top(workspace.view), &left_out, error))
        return PFS_EXIT_FAILURE;

    g_auto(PfsFindings) findings;
    g_autoptr(json_t) result = json_object();
    pfs_findings_gather(&findings, &workspace, left_out);
    PfsExit status = pfs_findings_report(&findings, true, result);
    if (!act(&findings, workspace.view, result))
        status = PFS_EXIT_FAILURE;
    pfs_findings_summarise(&findings, "Checked", result);
    pfs_print_json(result);
    return status;
}

const PfsCommand pfs_command_check = {
    .name = "check",
    .operand = "SOURCE",
    .purpose = "list damaged and empty files; quarantine or delete them",
    .examples = "  plainfs check logs\n"
                "  plainfs check --quarantine bad --dry-run logs\n",
    .exit_statuses = "  0  all is well\n"
                     "  1  a file may lack data: it is damaged, is unreadable or has a trailer\n"
                     "  2  a file could not be read, moved or deleted\n",
    .flags = flags,
    .takes_options = true,
    .run = run};
