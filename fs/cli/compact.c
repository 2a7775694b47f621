/* plainfs compact SOURCE */
#include <signal.h>

#include "decode/base/lock.h"
#include "fs/cli/findings.h"
#include "fs/tidy/compaction.h"
#include "fs/tidy/exchange.h"
#include "fs/tidy/partitions.h"
#include "fs/tidy/run_lock.h"
#include "fs/view/links.h"

#define DEFAULT_SIZE ((uint64_t)256 << 20)
#define MAX_PARTS 100000
/* A folder whose files change under the run gets this many more chances. */
#define RETRIES 1
#define LOCK_PAUSE (100 * G_TIME_SPAN_MILLISECOND)

static char *from_text, *to_text, *parts_text, *size_text;
static gboolean dry_run, assume_closed;

static const GOptionEntry flags[] = {
    {"from", 0, 0, G_OPTION_ARG_FILENAME, &from_text,
     "only KEY=DATE folders from this day: 20210101 or 2021-01-01", "DATE"},
    {"to", 0, 0, G_OPTION_ARG_FILENAME, &to_text, "only those up to this day, inclusive", "DATE"},
    {"parts", 0, 0, G_OPTION_ARG_FILENAME, &parts_text, "write this many gzip files for each kind of file",
     "N"},
    {"size", 0, 0, G_OPTION_ARG_FILENAME, &size_text, "or files that hold this much, decoded (256M)", "SIZE"},
    PFS_FLAG_DRY_RUN(&dry_run),
    PFS_FLAG_ASSUME_CLOSED(&assume_closed),
    G_OPTION_ENTRY_NULL,
};

static _Atomic int stop_signal;

typedef struct {
    char source[PATH_MAX]; /* absolute, without links */
    PfsCompactor compactor;
    PfsPartitions partitions;
    const GPtrArray *level;            /* the folders being worked on */
    _Atomic uint64_t finished, begun;  /* folders */
    _Atomic uint64_t written, planned; /* decoded bytes */

    pthread_mutex_t lock; /* guards the rest */
    json_t *result;
    PfsExit status;
    uint64_t unchanged, parts, outputs;
} Run;

static bool
parse_date(const char *flag, const char *text, uint32_t *date, GError **error)
{
    *date = text != NULL ? pfs_date_parse(text) : 0;
    return text == NULL || *date != 0 ||
           pfs_refuse(error, "%s %s: expected a date such as 20210101 or 2021-01-01", flag, text);
}

static bool
parse_flags(const PfsSettings *settings, PfsDateRange *range, PfsCutting *cutting, GError **error)
{
    *cutting = (PfsCutting){.size = DEFAULT_SIZE};
    if (!parse_date("--from", from_text, &range->from, error) ||
        !parse_date("--to", to_text, &range->to, error))
        return false;
    if (range->to != 0 && range->from > range->to)
        return pfs_refuse(error, "--from %s is after --to %s", from_text, to_text);
    if (parts_text != NULL && size_text != NULL)
        return pfs_refuse(error, "give --parts or --size, but not both");
    if (parts_text != NULL &&
        !g_ascii_string_to_unsigned(parts_text, 10, 1, MAX_PARTS, &cutting->count, NULL))
        return pfs_refuse(error, "--parts %s: expected a whole number from 1 to %d", parts_text, MAX_PARTS);
    if (size_text != NULL && (!pfs_parse_size(size_text, &cutting->size) || cutting->size == 0))
        return pfs_refuse(error, "--size %s: expected a size such as 64M or 1G", size_text);
    return settings->cache.decode.charset == NULL ||
           pfs_refuse(error, "-o charset is for mounts: on disk, a second run would convert the text again");
}

static bool
resolve_source(const char *path, char real[PATH_MAX], GError **error)
{
    if (realpath(path, real) == NULL)
        return pfs_fault(error, errno, "cannot use the source %s", path);
    return g_file_test(real, G_FILE_TEST_IS_DIR) || pfs_fault(error, ENOTDIR, "cannot compact %s", path);
}

static PfsRunLock *
wait_for_lock(const char *source, GError **error)
{
    for (unsigned tries = 0;; tries++) {
        g_autoptr(GError) cause = NULL;
        PfsRunLock *lock = pfs_run_lock_try(source, &cause);
        if (lock != NULL)
            return lock;
        if (cause->code != EWOULDBLOCK) {
            pfs_pass_on(error, &cause);
            return NULL;
        }
        if (tries == 2)
            g_warning("waiting for another run of compact in %s", source);
        g_usleep(g_random_int_range(0, LOCK_PAUSE));
    }
}

static bool
has_changed(const GError *error)
{
    return g_error_matches(error, PFS_FAULT, ESTALE) ||
           g_error_matches(error, PFS_LEFT_ALONE, PFS_LEFT_CHANGED) ||
           g_error_matches(error, PFS_LEFT_ALONE, PFS_LEFT_GONE);
}

static void
report_error(void *data, const char *path, const GError *error)
{
    Run *self = data;
    bool skipped = error->domain == PFS_LEFT_ALONE || has_changed(error);
    const char *key = skipped ? "skipped" : "failed";
    PFS_LOCKED(&self->lock);
    pfs_report_reason(self->result, key, skipped ? PFS_TONE_NOTE : PFS_TONE_BAD, key,
                      *path != '\0' ? path : ".", error->message);
    self->status = MAX(self->status, skipped ? PFS_EXIT_FINDINGS : PFS_EXIT_FAILURE);
}

static void
recover(void *data, const char *work_path)
{
    Run *self = data;
    const char *inside = pfs_path_within(self->source, work_path);
    const char *path = inside != NULL ? inside : work_path;
    g_autoptr(GError) error = NULL;
    if (!dry_run && !pfs_exchange_recover(work_path, self->compactor.flags, &error)) {
        report_error(self, path, error);
        return;
    }
    pfs_report_reason(self->result, "recovered", PFS_TONE_GOOD, dry_run ? "would clear" : "cleared", path,
                      "left by an interrupted run");
}

static json_t *
add_file(json_t *list, const char *folder, const char *name)
{
    g_autofree char *path = pfs_path_join(folder, name);
    json_t *file = pfs_json_path(path);
    json_array_append_new(list, file);
    return file;
}

static void
report_compacted(Run *self, const char *path, const PfsCompaction *compaction)
{
    json_t *removed = json_array();
    json_t *written = json_array();
    uint64_t before = 0;
    uint64_t after = 0;
    for (unsigned i = 0; i < compaction->parts->len; i++) {
        const PfsOldFile *part = &g_array_index(compaction->parts, PfsOldFile, i);
        pfs_json_set_count(add_file(removed, path, part->name), "bytes", part->stamp.size);
        before += part->stamp.size;
    }
    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned i = 0; i < compaction->outputs->len; i++) {
        const PfsNewFile *output = &g_array_index(compaction->outputs, PfsNewFile, i);
        json_t *file = add_file(written, path, output->name);
        pfs_json_set_count(file, "decoded_bytes", output->content->size);
        if (!dry_run)
            pfs_json_set_count(file, "bytes", output->size);
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", output->name);
        after += output->size;
    }
    if (names->len == 0)
        g_string_append(names, "nothing, as they held no data");
    else if (!dry_run)
        g_string_append_printf(names, " (%s)", pfs_size_words(after).text);

    path = *path != '\0' ? path : ".";
    pfs_print(PFS_TONE_GOOD, dry_run ? "would merge" : "merged", "%s: %s (%s) into %s", path,
              pfs_count_words(compaction->parts->len, "file").text, pfs_size_words(before).text, names->str);
    json_t *folder = pfs_json_path(path);
    json_object_update_new(folder, json_pack("{soso}", "removed", removed, "written", written));
    json_array_append_new(json_object_get(self->result, "compacted"), folder);
    self->parts += compaction->parts->len;
    self->outputs += compaction->outputs->len;
}

static void
report_folder(Run *self, const char *path, const PfsCompaction *compaction)
{
    PFS_LOCKED(&self->lock);
    if (compaction->parts->len > 0)
        report_compacted(self, path, compaction);
    else
        self->unchanged++;
    for (unsigned i = 0; i < compaction->kept->len; i++) {
        const PfsKeptFile *kept = &g_array_index(compaction->kept, PfsKeptFile, i);
        g_autofree char *file = pfs_path_join(path, kept->name);
        pfs_report_reason(self->result, "kept", PFS_TONE_NOTE, "kept", file, kept->reason);
    }
}

static bool
try_folder(Run *self, const char *path, GError **error)
{
    g_autoptr(PfsCompaction) compaction = pfs_compaction_plan(&self->compactor, path, error);
    if (compaction == NULL)
        return false;
    for (unsigned i = 0; i < compaction->outputs->len && !dry_run; i++)
        self->planned += g_array_index(compaction->outputs, PfsNewFile, i).content->size;
    if (compaction->parts->len > 0 && !dry_run &&
        !pfs_compaction_carry_out(compaction, &self->written, error))
        return false;
    report_folder(self, path, compaction);
    return true;
}

static void
compact_folder(void *data, unsigned number)
{
    Run *self = data;
    const char *path = self->level->pdata[number];
    self->begun++;
    for (unsigned retries = RETRIES; stop_signal == 0; retries--) {
        g_autoptr(GError) error = NULL;
        if (try_folder(self, path, &error) || g_error_matches(error, PFS_FAULT, ECANCELED))
            break;
        if (!has_changed(error) || retries == 0) {
            report_error(self, path, error);
            break;
        }
    }
    self->finished++;
}

/* A folder's stand-in mirrors its subfolders, so these must be at rest: the deepest go first. One folder
 * more than there are CPUs keeps them busy while another waits for the disk. */
static void *
compact_all(void *data)
{
    Run *self = data;
    PfsPool *pool = pfs_pool_new(self->compactor.cache->options.decode.threads + 1);
    for (unsigned depth = self->partitions.by_depth->len; depth-- > 0;) {
        self->level = self->partitions.by_depth->pdata[depth];
        pfs_pool_share(pool, self->level->len, compact_folder, self);
    }
    pfs_pool_free(pool);
    return NULL;
}

static void
note_signal(int number)
{
    stop_signal = number;
}

/* The first such signal lets the run clean up. A second ends it at once, which is safe too. */
static void
catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i],
                      &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESTART | SA_RESETHAND},
                      NULL);
    }
}

static void
work_under_progress_bar(Run *self)
{
    uint64_t total = 0;
    for (unsigned depth = 0; depth < self->partitions.by_depth->len; depth++)
        total += ((GPtrArray *)self->partitions.by_depth->pdata[depth])->len;
    catch_signals();
    pthread_t worker;
    if (pthread_create(&worker, NULL, compact_all, self) != 0)
        g_error("cannot start a thread");
    for (double shown = 0;;) {
        struct timespec deadline = pfs_deadline_after(PFS_PROGRESS_INTERVAL);
        if (pthread_timedjoin_np(worker, NULL, &deadline) == 0)
            break;
        if (stop_signal != 0)
            pfs_scans_cancel(self->compactor.cache->scans);
        pfs_view_tick(self->compactor.view);
        double of_begun = (double)self->written / (double)MAX(self->planned, 1) * (double)self->begun;
        shown = MAX(shown, MAX((double)self->finished, of_begun) / (double)MAX(total, 1));
        pfs_progress_show(shown, "%" G_GUINT64_FORMAT " of %s, %s merged", (uint64_t)self->finished,
                          pfs_count_words(total, "folder").text, pfs_size_words(self->written).text);
    }
    pfs_progress_hide();
}

static void
summarise(Run *self, gint64 duration)
{
    pfs_json_set_count(self->result, "unchanged", self->unchanged);
    pfs_print(PFS_TONE_PLAIN, NULL,
              "%s %s into %" G_GUINT64_FORMAT " in %s, in %.1f s: %" G_GUINT64_FORMAT
              " more needed nothing, %zu skipped, %zu failed.",
              dry_run ? "Would merge" : "Merged", pfs_count_words(self->parts, "file").text, self->outputs,
              pfs_count_words(json_array_size(json_object_get(self->result, "compacted")), "folder").text,
              (double)duration / G_USEC_PER_SEC, self->unchanged,
              json_array_size(json_object_get(self->result, "skipped")),
              json_array_size(json_object_get(self->result, "failed")));
    pfs_print_json(self->result);
}

static bool
compact(Run *self, PfsSettings *settings, PfsDateRange range, GError **error)
{
    /* Recovery may put another folder in the source's place, so the view is opened after it. */
    pfs_partitions_find(&self->partitions, self->source,
                        &(PfsPartitionSearch){range, recover, report_error, self});
    settings->view.on_error = PFS_ON_ERROR_EMPTY;
    settings->view.keep_suffix = settings->view.allow_other = false;
    g_auto(PfsWorkspace) workspace = {0};
    if (!pfs_workspace_open(&workspace, self->source, settings, error))
        return false;
    self->compactor.view = workspace.view;
    self->compactor.cache = workspace.cache;
    self->compactor.link_targets = self->partitions.link_targets;
    work_under_progress_bar(self);
    return true;
}

static PfsExit
run(PfsArguments *arguments, GError **error)
{
    g_autoptr(json_t) result = json_pack("{sbs[]s[]s[]s[]s[]}", "dry_run", dry_run, "compacted", "kept",
                                         "skipped", "failed", "recovered");
    Run self = {.compactor.flags = assume_closed ? PFS_GUARD_ASSUME_CLOSED : 0,
                .lock = PTHREAD_MUTEX_INITIALIZER,
                .result = result};
    PfsDateRange range;
    if (!parse_flags(&arguments->settings, &range, &self.compactor.cutting, error) ||
        !resolve_source(arguments->path, self.source, error))
        return PFS_EXIT_FAILURE;
    g_autoptr(PfsRunLock) lock = wait_for_lock(self.source, error);
    gint64 start = g_get_monotonic_time();
    bool ran = lock != NULL && compact(&self, &arguments->settings, range, error);
    pfs_partitions_clear(&self.partitions);
    if (ran)
        summarise(&self, g_get_monotonic_time() - start);
    if (stop_signal != 0) {
        fflush(stdout);
        raise(stop_signal);
    }
    return ran ? self.status : PFS_EXIT_FAILURE;
}

const PfsCommand pfs_command_compact = {.name = "compact",
                                        .operand = "SOURCE",
                                        .purpose = "merge each partition's small files on disk",
                                        .flags = flags,
                                        .takes_options = true,
                                        .run = run};
