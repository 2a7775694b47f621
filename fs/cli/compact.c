/* plainfs compact SOURCE */
#include <signal.h>

#include "decode/base/lock.h"
#include "fs/cli/compact_report.h"
#include "fs/compact/export.h"
#include "fs/compact/undo.h"

#include "cache/work/share.h"
#include "fs/compact/partitions.h"
#include "fs/launch/mount_table.h"
#include "fs/tidy/exchange.h"
#include "fs/tidy/run_lock.h"
#include "fs/tree/links.h"

constexpr uint64_t DEFAULT_SIZE = 256 << 20;
constexpr int MAX_PARTS = 100000;
/* A folder whose files change under the run gets this many more chances. */
constexpr int RETRIES = 1;
constexpr GTimeSpan LOCK_PAUSE = 100 * G_TIME_SPAN_MILLISECOND;

/* Folders that are worked on beside one for each CPU. They mostly wait, for the disk or for readers. */
constexpr int WAITING_FOLDERS = 6;

static char *from_text, *to_text, *parts_text, *size_text, *output;
static char **globs;
static gboolean dry_run, assume_closed, undo;

static const GOptionEntry flags[] = {
    {"from", 0, 0, G_OPTION_ARG_FILENAME, &from_text,
     "only partitions from this day or hour on: 2021-01-01 or 2021-01-01T06", "DATE"},
    {"to", 0, 0, G_OPTION_ARG_FILENAME, &to_text, "only those up to this one, inclusive", "DATE"},
    {"include", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &globs, "join the files that match too, as in 'app.log.*'",
     "GLOB"},
    {"parts", 0, 0, G_OPTION_ARG_FILENAME, &parts_text, "make at most this many files of each series", "N"},
    {"size", 0, 0, G_OPTION_ARG_FILENAME, &size_text, "or files that hold at most this much, decoded (256M)",
     "SIZE"},
    {"output", 0, 0, G_OPTION_ARG_FILENAME, &output, "write the compacted tree there, and change nothing",
     "DIR"},
    {"undo", 0, 0, G_OPTION_ARG_NONE, &undo, "cut merged files into their parts again", nullptr},
    PFS_FLAG_DRY_RUN(&dry_run),
    PFS_FLAG_ASSUME_CLOSED(&assume_closed),
    G_OPTION_ENTRY_NULL,
};

static _Atomic int stop_signal;

typedef struct {
    char source[PATH_MAX]; /* absolute, without links */
    char *target;          /* the same for --output, or nullptr */
    PfsCompactor compactor;
    PfsPartitions partitions;
    PfsCompactReport *report;
    unsigned threads;
    _Atomic uint64_t finished; /* folders */
    _Atomic uint64_t decoded;  /* bytes */
    GAsyncQueue *ended;        /* gets an item when all folders are done */
} Run;

static bool
parse_date(const char *flag, const char *text, PfsPeriod *period, GError **error)
{
    return text == nullptr || pfs_period_parse(period, text) ||
           pfs_refuse(error, "%s %s: expected a date such as 20210101, 2021-01-01 or 2021-01-01T06", flag,
                      text);
}

static bool
parse_flags(const PfsSettings *settings, PfsPartitionSearch *search, PfsCompactor *compactor, GError **error)
{
    if (!parse_date("--from", from_text, &search->from, error) ||
        !parse_date("--to", to_text, &search->to, error))
        return false;
    if (!pfs_check_tilde("--output", output, error))
        return false;
    if (pfs_period_start(&search->from) > pfs_period_end(&search->to))
        return pfs_refuse(error, "--from %s is after --to %s", from_text, to_text);
    if (parts_text != nullptr && size_text != nullptr)
        return pfs_refuse(error, "give --parts or --size, but not both");
    if (undo && (parts_text != nullptr || size_text != nullptr || globs != nullptr))
        return pfs_refuse(
            error, "--undo restores the parts as they were, and so takes no --parts, --size or --include");
    if (parts_text != nullptr &&
        !g_ascii_string_to_unsigned(parts_text, 10, 1, MAX_PARTS, &compactor->max_outputs, nullptr))
        return pfs_refuse(error, "--parts %s: expected a whole number from 1 to %d", parts_text, MAX_PARTS);
    if (size_text != nullptr &&
        (!pfs_parse_size(size_text, &compactor->max_size) || compactor->max_size == 0))
        return pfs_refuse(error, "--size %s: expected a size such as 64M or 1G", size_text);
    return settings->cache.decode.charset == nullptr ||
           pfs_refuse(error, "-o charset is for mounts: compact keeps the parts' bytes");
}

static bool
resolve_source(const char *path, char real[PATH_MAX], GError **error)
{
    if (realpath(path, real) == nullptr)
        return pfs_fault(error, errno, "cannot use the source %s", path);
    return g_file_test(real, G_FILE_TEST_IS_DIR) || pfs_fault(error, ENOTDIR, "cannot compact %s", path);
}

static PfsRunLock *
wait_for_lock(const char *source, GError **error)
{
    for (unsigned tries = 0;; tries++) {
        g_autoptr(GError) cause = nullptr;
        PfsRunLock *lock = pfs_run_lock_try(source, &cause);
        if (lock != nullptr)
            return lock;
        if (cause->code != EWOULDBLOCK) {
            pfs_pass_on(error, &cause);
            return nullptr;
        }
        if (tries == 2)
            g_warning("waiting for another run of compact in %s", source);
        g_usleep(g_random_int_range(0, LOCK_PAUSE));
    }
}

static bool
has_changed(const GError *error)
{
    return g_error_matches(error, PFS_FAULT, ESTALE) || g_error_matches(error, PFS_FAULT, ENOENT) ||
           g_error_matches(error, PFS_LEFT_ALONE, PFS_LEFT_CHANGED) ||
           g_error_matches(error, PFS_LEFT_ALONE, PFS_LEFT_GONE);
}

static void
report_error(void *data, const char *path, const GError *error)
{
    pfs_compact_report_error(((Run *)data)->report, path, error,
                             error->domain == PFS_LEFT_ALONE || has_changed(error));
}

static void
recover(void *data, const char *work_path)
{
    Run *self = data;
    const char *inside = pfs_path_within(self->source, work_path);
    const char *path = inside != nullptr ? inside : work_path;
    g_autoptr(GError) error = nullptr;
    if (output != nullptr) /* the folder that it belongs to holds each row once as it is */
        return;
    if (dry_run || pfs_exchange_recover(work_path, self->compactor.flags, &error))
        pfs_compact_report_recovered(self->report, path);
    else
        report_error(self, path, error);
}

static bool
try_folder(Run *self, const char *path, bool join, GError **error)
{
    g_autoptr(PfsCompaction) compaction = pfs_compaction_new(&self->compactor, path, error);
    if (compaction == nullptr || (join && !(undo ? pfs_undo_plan : pfs_compaction_plan)(compaction, error)))
        return false;
    bool in_place = output == nullptr && compaction->replaced->len > 0;
    if (in_place && !(pfs_compaction_check_in_place(compaction, error) &&
                      (dry_run || pfs_compaction_carry_out(compaction, error))))
        return false;
    if (output != nullptr && !dry_run && !pfs_export_folder(compaction, self->target, error))
        return false;
    if (join)
        pfs_compact_report_folder(self->report, compaction);
    return true;
}

/* Returns false if the folder was skipped. */
static bool
work_on_folder(Run *self, const char *path, bool join)
{
    for (unsigned retries = RETRIES; stop_signal == 0; retries--) {
        g_autoptr(GError) error = nullptr;
        if (try_folder(self, path, join, &error) || g_error_matches(error, PFS_FAULT, ECANCELED))
            break;
        if (!has_changed(error) || retries == 0) {
            /* An export that lacks a folder has failed, whatever the reason. */
            bool skipped = join && (error->domain == PFS_LEFT_ALONE || has_changed(error));
            pfs_compact_report_error(self->report, path, error, skipped);
            return !skipped;
        }
    }
    return true;
}

static void
compact_folder(void *data, unsigned number)
{
    Run *self = data;
    const PfsPartition *folder = &g_array_index(self->partitions.folders, PfsPartition, number);
    if (folder->chosen && !(folder->joinable && work_on_folder(self, folder->path, true)) &&
        output != nullptr)
        work_on_folder(self, folder->path, false);
    self->finished++;
}

static void *
compact_all(void *data)
{
    Run *self = data;
    const GArray *folders = self->partitions.folders;
    PfsScheduler *scheduler = pfs_scheduler_new_started(self->threads + WAITING_FOLDERS);
    pfs_share(scheduler, folders->len, compact_folder, self);
    pfs_scheduler_free(scheduler);
    for (unsigned i = folders->len; i-- > 0 && output != nullptr && !dry_run;)
        pfs_export_finish_folder(self->source, self->target, g_array_index(folders, PfsPartition, i).path);
    g_async_queue_push(self->ended, self);
    return nullptr;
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
        if (sigaction(numbers[i], nullptr, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i],
                      &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESTART | SA_RESETHAND},
                      nullptr);
    }
}

static void
work_under_progress_bar(Run *self)
{
    unsigned total = self->partitions.folders->len;
    catch_signals();
    self->compactor.scheduler = pfs_scheduler_new_started(self->threads);
    g_autoptr(GAsyncQueue) ended = self->ended = g_async_queue_new();
    pthread_t worker;
    if (!pfs_thread_start(&worker, "compact", compact_all, self))
        g_error("cannot start a thread");
    while (g_async_queue_timeout_pop(ended, PFS_PROGRESS_INTERVAL) == nullptr) {
        pfs_progress_show((double)self->finished / MAX(total, 1), "%" G_GUINT64_FORMAT " of %s, %s checked",
                          (uint64_t)self->finished, pfs_count_words(total, "folder").text,
                          pfs_size_words(self->decoded).text);
    }
    pthread_join(worker, nullptr);
    pfs_progress_hide();
    pfs_scheduler_free(self->compactor.scheduler);
}

static bool
find_partitions(Run *self, PfsPartitionSearch search, GError **error)
{
    g_autoptr(GPtrArray) table = pfs_mount_table_read();
    g_autofree const char **views = g_new0(const char *, table->len + 1);
    for (unsigned i = 0; i < table->len; i++)
        views[i] = ((PfsMounted *)table->pdata[i])->point;
    search.views = views;
    pfs_partitions_find(&self->partitions, self->source, &search);
    self->compactor.link_targets = self->partitions.link_targets;
    for (unsigned i = 0; i < self->partitions.folders->len; i++) {
        if (g_array_index(self->partitions.folders, PfsPartition, i).chosen)
            return true;
    }
    if (from_text != nullptr || to_text != nullptr)
        g_set_error(error, PFS_FAULT, ENOENT,
                    "no folder in %s has a date within that range; dates are read from names "
                    "such as dt=20210101, year=2021/month=01/day=01 and 2021/01/01",
                    self->source);
    return from_text == nullptr && to_text == nullptr;
}

static PfsExit
run(PfsArguments *arguments, GError **error)
{
    const PfsSettings *settings = &arguments->settings;
    g_auto(PfsCompactReport) report;
    pfs_compact_report_init(&report, dry_run, undo);
    Run self = {.report = &report, .threads = settings->threads};
    self.compactor = (PfsCompactor){.source = self.source,
                                    .options = &settings->view,
                                    .decode = {.threads = 1, .max_window = settings->cache.decode.max_window},
                                    .globs = globs,
                                    .max_size = DEFAULT_SIZE,
                                    .exporting = output != nullptr,
                                    .flags = assume_closed || output != nullptr ? PFS_GUARD_ASSUME_CLOSED : 0,
                                    .stop = &stop_signal,
                                    .decoded = &self.decoded};
    PfsPartitionSearch search = {
        .exporting = output != nullptr, .recover = recover, .fail = report_error, .data = &self};
    if (!parse_flags(settings, &search, &self.compactor, error) ||
        !resolve_source(arguments->path, self.source, error))
        return PFS_EXIT_FAILURE;

    g_autoptr(PfsRunLock) lock = wait_for_lock(self.source, error);
    gint64 start = g_get_monotonic_time();
    bool ready = lock != nullptr && find_partitions(&self, search, error) &&
                 (output == nullptr ||
                  (self.target = pfs_export_prepare(output, self.source, dry_run, error)) != nullptr);
    if (ready) {
        work_under_progress_bar(&self);
        pfs_compact_report_summarise(&report, g_get_monotonic_time() - start);
    }
    pfs_partitions_clear(&self.partitions);
    g_free(self.target);
    if (stop_signal != 0) {
        fflush(stdout);
        raise(stop_signal);
    }
    return ready ? report.status : PFS_EXIT_FAILURE;
}

const PfsCommand pfs_command_compact = {.name = "compact",
                                        .operand = "SOURCE",
                                        .purpose = "join each partition's small files on disk",
                                        .examples =
                                            "  plainfs compact --dry-run table\n"
                                            "  plainfs compact --from 2021-01-01 --to 2021-01-31 table\n",
                                        .exit_statuses = "  0  all is well\n"
                                                         "  1  a folder was skipped\n"
                                                         "  2  a folder could not be read or written\n",
                                        .flags = flags,
                                        .takes_options = true,
                                        .run = run};
