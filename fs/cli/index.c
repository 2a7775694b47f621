/* plainfs index SOURCE */
#include "fs/cli/findings.h"
#include "fs/fuse/status.h"
#include "fs/view/survey.h"

static void
count_missing(void *count, [[maybe_unused]] const char *path, const GError *fault)
{
    *(_Atomic uint64_t *)count += fault->code == PFS_NOT_READY;
}

/* A full store drops old indexes for new ones without a word, and those may be this very tree's. */
static bool
check_all_kept(PfsView *view, const json_t *store, GError **error)
{
    if (pfs_json_count(store, "bytes") < pfs_json_count(store, "budget") / 2)
        return true;
    _Atomic uint64_t missing = 0;
    g_autoptr(PfsSurvey) survey = pfs_survey_start(
        view, &(PfsSurveyor){.effort = PFS_EFFORT_PEEK, .fail = count_missing, .data = (void *)&missing});
    while (!pfs_survey_wait(survey, G_TIME_SPAN_SECOND).finished)
        pfs_view_tick(view);
    if (missing > 0)
        g_set_error(error, PFS_FAULT, ENOSPC, "the store has no room for %s; raise -o index_size",
                    pfs_count_words(missing, "file").text);
    return missing == 0;
}

static bool
finish_storing(const PfsWorkspace *workspace, json_t *result, GError **error)
{
    PfsCache *cache = workspace->cache;
    json_t *store = pfs_store_flush(cache->store, error)
                        ? pfs_status_of_store(pfs_store_database(cache->store), &cache->options, error)
                        : nullptr;
    json_object_set_new(result, "store", store != nullptr ? store : json_null());
    return store != nullptr && check_all_kept(workspace->view, store, error);
}

static PfsExit
run(PfsArguments *arguments, GError **error)
{
    PfsSettings *settings = &arguments->settings;
    settings->cache.verdicts_only = true;
    if (settings->cache.index == nullptr) {
        (void)pfs_refuse(error, "-o index=none leaves nowhere to keep the indexes");
        return PFS_EXIT_FAILURE;
    }
    g_auto(PfsWorkspace) workspace = {};
    if (!pfs_workspace_open(&workspace, arguments->path, settings, error))
        return PFS_EXIT_FAILURE;
    if (workspace.cache->store_failure != nullptr) {
        pfs_pass_on(error, &workspace.cache->store_failure);
        return PFS_EXIT_FAILURE;
    }

    g_auto(PfsFindings) findings;
    g_autoptr(json_t) result = json_object();
    pfs_findings_gather(&findings, &workspace, nullptr);
    PfsExit status = pfs_findings_report(&findings, false, result);
    bool stored = finish_storing(&workspace, result, error);
    pfs_findings_summarise(&findings, stored ? "Indexed" : "Scanned", result);
    pfs_print_json(result);
    return stored ? status : PFS_EXIT_FAILURE;
}

const PfsCommand pfs_command_index = {
    .name = "index",
    .operand = "SOURCE",
    .purpose = "scan now, so that later mounts never wait",
    .examples = "  plainfs index logs\n"
                "  plainfs index -o index=/shared/indexes table\n",
    .exit_statuses = "  0  all is well\n"
                     "  1  a file may lack data: it is damaged, is unreadable or has a trailer\n"
                     "  2  a file could not be read, or the indexes could not be stored\n",
    .takes_options = true,
    .run = run};
