#include "fs/cli/findings.h"

#include "cache/stream/scan_job.h"
#include "decode/base/lock.h"
#include "fs/archive/archive.h"
#include "fs/view/survey.h"

typedef struct {
    pthread_mutex_t lock;
    GTree *by_path;
} Collector;

static void
finding_free(void *data)
{
    PfsFinding *finding = data;
    pfs_verdict_clear(&finding->verdict);
    g_free(finding->fault);
    g_free(finding);
}

static int
compare_paths(const void *a, const void *b, [[maybe_unused]] void *data)
{
    return strcmp(a, b);
}

static void
collect(Collector *self, const char *path, PfsFinding finding)
{
    PFS_LOCKED(&self->lock);
    g_tree_replace(self->by_path, g_strdup(path), g_memdup2(&finding, sizeof finding));
}

static void
collect_source(void *collector, const PfsSurveyed *surveyed)
{
    PfsVerdict verdict = pfs_entry_verdict(surveyed->entry);
    bool empty = surveyed->empty && !surveyed->nested;
    if (verdict.kind == PFS_SOUND && !empty)
        return;
    g_autofree char *path = pfs_entry_source_path(surveyed->entry);
    collect(collector, path,
            (PfsFinding){.verdict = pfs_verdict_copy(verdict),
                         .empty = empty,
                         .nested = surveyed->nested,
                         .in_pieces = pfs_entry_is_in_pieces(surveyed->entry),
                         .stamp = pfs_entry_origin(surveyed->entry)->stamp});
}

static void
collect_fault(void *collector, const char *path, const GError *fault)
{
    collect(collector, path, (PfsFinding){.fault = g_strdup(fault->message)});
}

/* `shown` keeps the bar from going back: the scans of nested members count towards it only while they run. */
static void
show_progress(PfsCache *cache, PfsSurveyTally done, PfsSurveyTally total, uint64_t *shown)
{
    g_autoptr(GArray) running = pfs_scans_running(cache);
    for (unsigned i = 0; i < running->len; i++)
        done.bytes += g_array_index(running, PfsScanStatus, i).done;
    *shown = MAX(*shown, done.bytes);
    pfs_progress_show(total.finished ? (double)*shown / (double)MAX(total.bytes, 1) : -1,
                      "%" G_GUINT64_FORMAT " of %s, %s decoded", done.sources,
                      pfs_count_words(MAX(total.sources, done.sources), "file").text,
                      pfs_size_words(cache->decoded_bytes).text);
}

void
pfs_findings_gather(PfsFindings *self, const PfsWorkspace *workspace, const char *left_out)
{
    gint64 start = g_get_monotonic_time();
    Collector collector = {PTHREAD_MUTEX_INITIALIZER,
                           g_tree_new_full(compare_paths, nullptr, g_free, finding_free)};
    PfsSurveyor scanner = {.effort = PFS_EFFORT_WAIT,
                           .left_out = left_out,
                           .visit = collect_source,
                           .fail = collect_fault,
                           .data = &collector};
    PfsSurveyor counter = {.effort = PFS_EFFORT_PEEK, .count_only = true, .left_out = left_out};
    g_autoptr(PfsSurvey) survey = pfs_survey_start(workspace->view, &scanner);
    g_autoptr(PfsSurvey) count =
        pfs_progress_is_shown() ? pfs_survey_start(workspace->view, &counter) : nullptr;

    PfsSurveyTally tally;
    for (uint64_t shown = 0; !(tally = pfs_survey_wait(survey, PFS_PROGRESS_INTERVAL)).finished;) {
        pfs_view_tick(workspace->view);
        if (count != nullptr)
            show_progress(workspace->cache, tally, pfs_survey_wait(count, 0), &shown);
    }
    pfs_progress_hide();
    *self = (PfsFindings){collector.by_path, tally.sources, tally.bytes, workspace->cache->decoded_bytes,
                          g_get_monotonic_time() - start};
}

void
pfs_report_reason(json_t *result, const char *key, PfsTone tone, const char *label, const char *path,
                  const char *reason)
{
    pfs_print(tone, label, "%s: %s", path, reason);
    json_array_append_new(json_object_get(result, key),
                          pfs_json_set_name(pfs_json_path(path), "reason", reason));
}

PfsExit
pfs_findings_report(const PfsFindings *self, bool with_empty, json_t *result)
{
    pfs_json_set_count(result, "sources", self->sources);
    pfs_json_set_count(result, "bytes", self->bytes);
    pfs_json_set_count(result, "decoded_bytes", self->decoded_bytes);
    json_object_update_new(result, json_pack("{s[]s[]s[]s[]}", "corrupt", "unreadable", "odd", "failed"));
    if (with_empty)
        json_object_set_new(result, "empty", json_array());

    PfsExit status = PFS_EXIT_OK;
    for (GTreeNode *node = g_tree_node_first(self->by_path); node != nullptr; node = g_tree_node_next(node)) {
        const char *path = g_tree_node_key(node);
        const PfsFinding *finding = g_tree_node_value(node);
        if (finding->fault != nullptr) {
            pfs_report_reason(result, "failed", PFS_TONE_BAD, "failed", path, finding->fault);
            status = PFS_EXIT_FAILURE;
        }
        PfsVerdict verdict = finding->verdict;
        if (verdict.kind != PFS_SOUND) {
            PfsVerdictClass grade = pfs_verdict_class(verdict.kind);
            bool grave = pfs_verdict_may_hide_rows(verdict.kind);
            pfs_print(grave ? PFS_TONE_BAD : PFS_TONE_NOTE, pfs_verdict_class_name(grade), "%s: %s: %s", path,
                      pfs_verdict_kind_name(verdict.kind), verdict.reason);
            json_t *item = pfs_json_verdict(path, verdict);
            json_object_set_new(item, "member", json_boolean(finding->nested));
            json_array_append_new(json_object_get(result, pfs_json_class_key(grade)), item);
            status = MAX(status, grave ? PFS_EXIT_FINDINGS : PFS_EXIT_OK);
        }
        if (finding->empty && with_empty)
            pfs_report_reason(result, "empty", PFS_TONE_NOTE, "empty", path,
                              verdict.kind != PFS_SOUND ? "zero bytes" : "sound, but it holds no data");
    }
    return status;
}

static void
add_count(GString *counts, const json_t *list, const char *word)
{
    if (json_array_size(list) > 0)
        g_string_append_printf(counts, "%s%zu %s", counts->len > 0 ? ", " : "", json_array_size(list), word);
}

void
pfs_findings_summarise(const PfsFindings *self, const char *verb, const json_t *result)
{
    static const char *const keys[] = {"empty", "quarantined", "deleted", "kept", "failed"};
    g_autoptr(GString) counts = g_string_new(nullptr);
    for (PfsVerdictClass grade = PFS_CLASS_DAMAGED; grade > PFS_CLASS_SOUND; grade--)
        add_count(counts, json_object_get(result, pfs_json_class_key(grade)), pfs_verdict_class_name(grade));
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        add_count(counts, json_object_get(result, keys[i]), keys[i]);
    pfs_print(PFS_TONE_PLAIN, nullptr, "%s %s (%s, %s decoded) in %.1f s: %s%s.", verb,
              pfs_count_words(self->sources, "file").text, pfs_size_words(self->bytes).text,
              pfs_size_words(self->decoded_bytes).text, (double)self->duration / G_USEC_PER_SEC,
              counts->len > 0 ? counts->str : "all sound",
              json_is_true(json_object_get(result, "dry_run")) ? " (dry run: nothing was changed)" : "");
}

void
pfs_findings_clear(PfsFindings *self)
{
    g_clear_pointer(&self->by_path, g_tree_unref);
}
