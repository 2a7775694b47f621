#include "cache/stream/scan_job.h"

#include <time.h>

#include "cache/store/envelope.h"
#include "cache/stream/content.h"
#include "cache/stream/scan_run.h"
#include "decode/base/lock.h"
#include "decode/base/refs.h"

/* A larger input is worth asking the store for again: another process may have indexed it meanwhile. */
constexpr uint64_t WORTH_ASKING_AGAIN = 1 << 20;
/* How long a caller watches an idle scan before it judges its pace. */
constexpr GTimeSpan WATCH = 20 * G_TIME_SPAN_MILLISECOND;
/* The scan keeps this much for an early reader, and waits for one that has read this lately. */
constexpr uint64_t MAX_LEAD = 16 << 20;
constexpr GTimeSpan READER_IS_ACTIVE = 50 * G_TIME_SPAN_MILLISECOND;
/* An index larger than this lives in a database, of which only pages are in memory. */
constexpr uint64_t PAGED_INDEX = 4 << 10;
/* An estimate of what an index takes beside its struct and its bytes. Unless it needs a seal, its bytes are
 * a single allocation. */
constexpr int INDEX_OVERHEAD = 64;
constexpr int SEAL_OVERHEAD = 384;

struct PfsScanJob {
    PfsScanRun run;
    PfsRefs refs;
    bool must_load;
    bool is_idle;
    clockid_t cpu_clock;    /* of an idle job's thread */
    _Atomic gint64 read_at; /* when an early reader was last served, or 0 */

    /* Guarded by the cache's lock. */
    GList link;
    pthread_cond_t moved;
    bool ended;
    unsigned waiters;  /* for the end */
    uint64_t output;   /* so far, while there is an early reader */
    uint64_t position; /* of that reader */
};

static void
job_unref(PfsScanJob *self)
{
    if (pfs_refs_drop(&self->refs))
        g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsScanJob, job_unref)

static PfsScanJob *
job_ref(PfsScanJob *self)
{
    pfs_refs_add(&self->refs);
    return self;
}

/* Keeps what an early reader is about to want, and goes no faster than that reader unless others wait. */
static void
serve_early_reader(void *run, const PfsScanOutput *output)
{
    PfsScanJob *self = run;
    PfsStream *stream = self->run.stream;
    PfsCache *cache = stream->cache;
    if (self->read_at == 0)
        return;
    uint64_t lead = MIN(MAX_LEAD, cache->options.memory / 4);
    bool is_near;
    {
        PFS_LOCKED(&cache->lock);
        while (output->offset > self->position + lead && self->waiters == 0 &&
               g_get_monotonic_time() - self->read_at < READER_IS_ACTIVE)
            pfs_wait_at_most(&self->moved, &cache->lock, READER_IS_ACTIVE);
        is_near =
            output->offset <= self->position + lead && output->offset + output->size + lead > self->position;
    }
    if (is_near)
        pfs_chunks_put(cache->chunks, stream->owner, output->data, output->size, output->offset);
    PFS_LOCKED(&cache->lock);
    self->output = output->offset + output->size;
    pthread_cond_broadcast(&self->moved);
}

/* Call it with the lock. */
static PfsScanJob *
begin(PfsStream *stream, PfsEffort effort, const PfsIndex *lost)
{
    PfsScanJob *self = stream->job = g_new(PfsScanJob, 1);
    *self = (PfsScanJob){
        .run = {.stream = stream, .effort = effort, .lost = lost, .on_output = serve_early_reader},
        .refs = 1,
        .must_load = !stream->missed || stream->recipe.input->size > WORTH_ASKING_AGAIN,
        .link.data = self,
        .moved = PTHREAD_COND_INITIALIZER,
    };
    self->is_idle =
        pfs_current_urgency() == PFS_IDLE && pthread_getcpuclockid(pthread_self(), &self->cpu_clock) == 0;
    g_queue_push_tail_link(&stream->cache->jobs, &self->link);
    return self;
}

/* Call it with the lock. */
static void
detach(PfsScanJob *self)
{
    PfsStream *stream = self->run.stream;
    g_queue_unlink(&stream->cache->jobs, &self->link);
    stream->job = nullptr;
    self->ended = true;
    pthread_cond_broadcast(&self->moved);
}

static uint64_t
memory_of(const PfsIndex *index, const PfsScanJob *job)
{
    const PfsCache *cache = job->run.stream->cache;
    bool is_paged = index->bytes->size > PAGED_INDEX && !job->run.stream->secret && cache->spill_folder >= 0;
    return sizeof *index + INDEX_OVERHEAD + (pfs_envelope_needs_seal(index) ? SEAL_OVERHEAD : 0) +
           (is_paged ? PAGED_INDEX : index->bytes->size);
}

/* Takes over the index, which may be nullptr. */
static void
finish(PfsScanJob *self, PfsIndex *index)
{
    PfsStream *stream = self->run.stream;
    g_autoptr(PfsIndex) unwanted = index;
    PFS_LOCKED(&stream->cache->lock);
    if (self->ended)
        return;
    if (index != nullptr) {
        if (stream->index != nullptr)
            stream->replaced = g_slist_prepend(stream->replaced, stream->index);
        else
            stream->source.size = index->header.size;
        stream->charged += memory_of(index, self);
        pfs_budget_charge(&stream->cache->budget, PFS_USE_NODES, memory_of(index, self));
        stream->index = g_steal_pointer(&unwanted);
    }
    stream->missed = true;
    detach(self);
}

static gint64
cpu_time(clockid_t clock)
{
    struct timespec time = {};
    clock_gettime(clock, &time);
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

/* Watches an idle job for a moment. It is worth waiting for if, at the share of a CPU that it gets, the rest
 * takes no longer than a new scan would. */
static bool
outruns_new_scan(PfsScanJob *self)
{
    PfsStream *stream = self->run.stream;
    gint64 start = g_get_monotonic_time();
    gint64 used = cpu_time(self->cpu_clock);
    pfs_wait_at_most(&self->moved, &stream->cache->lock, WATCH);
    if (self->ended)
        return true;
    double share = (double)(cpu_time(self->cpu_clock) - used) / (double)(g_get_monotonic_time() - start + 1);
    double rest = 1 - (double)self->run.done / (double)(stream->recipe.input->size + 1);
    return share > MAX(rest, 0.1);
}

/* Waits until the job has ended or is abandoned. Call it with the lock. */
static void
join(PfsScanJob *job)
{
    g_autoptr(PfsScanJob) self = job_ref(job);
    PfsCache *cache = self->run.stream->cache;
    bool may_take_over = self->is_idle && pfs_current_urgency() != PFS_IDLE;
    cache->counters.scans_joined += self->run.is_scanning;
    self->waiters++;
    while (!self->ended) {
        if (!may_take_over) {
            pthread_cond_wait(&self->moved, &cache->lock);
        } else if (!outruns_new_scan(self)) {
            cache->counters.scans_taken_over++;
            self->run.abandoned = true;
            detach(self);
        }
    }
}

/* Begins a job for this thread to do, unless the index is no longer `seen` or the effort forbids waiting. */
static PfsScanJob *
claim(PfsStream *stream, const PfsIndex *seen, PfsEffort effort)
{
    PFS_LOCKED(&stream->cache->lock);
    while (stream->job != nullptr && effort >= PFS_EFFORT_BACKGROUND)
        join(stream->job);
    return stream->job == nullptr && !stream->stale && stream->index == seen ? begin(stream, effort, seen)
                                                                             : nullptr;
}

static bool
run_first(PfsScanJob *self, GError **error)
{
    PfsStream *stream = self->run.stream;
    PfsIndex *index = self->must_load ? pfs_stream_load_index(stream) : nullptr;
    bool scanning = index == nullptr && self->run.effort != PFS_EFFORT_PEEK;
    if (scanning)
        index = pfs_scan_run(&self->run, error);
    bool failed = scanning && index == nullptr;
    if (failed && !self->run.abandoned) { /* what it kept was never verified */
        if (stream->recipe.divert != nullptr)
            stream->recipe.divert(stream->recipe.divert_data, nullptr);
        pfs_stream_drop(stream);
        stream->owner = pfs_chunks_new_owner(stream->cache->chunks);
    }
    finish(self, index);
    return !failed;
}

bool
pfs_scan_job_settle(PfsStream *stream, PfsEffort effort, GError **error)
{
    g_autoptr(PfsScanJob) self = stream->index == nullptr ? claim(stream, nullptr, effort) : nullptr;
    if (self != nullptr && !run_first(self, error))
        return false;
    if (stream->index == nullptr)
        g_set_error_literal(error, PFS_FAULT, PFS_NOT_READY, "not scanned yet");
    return stream->index != nullptr;
}

bool
pfs_scan_job_recover(PfsStream *stream, const PfsIndex *lost, GError **error)
{
    g_autoptr(PfsScanJob) self = claim(stream, lost, PFS_EFFORT_WAIT);
    if (self != nullptr) {
        g_autoptr(GError) cause = nullptr;
        g_autoptr(PfsIndex) index =
            pfs_file_check(stream->recipe.origin, &cause) ? pfs_scan_run(&self->run, &cause) : nullptr;
        bool differs = index != nullptr && index->header.digest != lost->header.digest;
        if (differs) /* or our successor would load the old index again */
            pfs_ignore(pfs_store_flush(stream->cache->store, nullptr));
        if (differs || (index == nullptr && cause->code == ESTALE))
            stream->stale = true;
        pfs_cursors_drop_owner(stream->cache->cursors, stream->owner);
        finish(self, stream->stale ? nullptr : g_steal_pointer(&index));
        if (cause != nullptr)
            return pfs_pass_on(error, &cause);
    }
    return !stream->stale || pfs_fault(error, ESTALE, "the source has changed since it was scanned");
}

static void
run_unattended(void *job)
{
    pfs_ignore(run_first(job, nullptr)); /* the next to settle the stream meets the fault */
}

static void
end_unattended(void *job)
{
    PfsStream *stream = ((PfsScanJob *)job)->run.stream;
    finish(job, nullptr);
    job_unref(job);
    pfs_source_unref(&stream->source);
}

/* Returns the job that an early reader can follow, which it starts if there is none, or nullptr. */
static PfsScanJob *
job_to_follow(PfsStream *stream)
{
    PfsScanJob *self;
    {
        PFS_LOCKED(&stream->cache->lock);
        if (stream->job != nullptr && (stream->job->is_idle || stream->job->run.effort == PFS_EFFORT_PEEK))
            join(stream->job);
        if (stream->index != nullptr || stream->job != nullptr)
            return stream->index == nullptr ? job_ref(stream->job) : nullptr;
        self = begin(stream, PFS_EFFORT_WAIT, nullptr);
        self->read_at = g_get_monotonic_time();
    }
    pfs_source_ref(&stream->source);
    pfs_schedule(stream->cache->scheduler, PFS_AT_ONCE,
                 (PfsTask){run_unattended, end_unattended, job_ref(self)});
    return self;
}

static bool
wait_for_output(PfsScanJob *self, uint64_t offset, uint64_t end)
{
    PfsCache *cache = self->run.stream->cache;
    PFS_LOCKED(&cache->lock);
    self->position = offset;
    self->read_at = g_get_monotonic_time();
    pthread_cond_broadcast(&self->moved);
    while (!self->ended && self->output < end)
        pthread_cond_wait(&self->moved, &cache->lock);
    return !self->ended;
}

bool
pfs_scan_job_read(PfsStream *stream, void *buffer, size_t length, uint64_t offset)
{
    PfsCache *cache = stream->cache;
    uint64_t owner = stream->owner;
    g_autoptr(PfsScanJob) self = job_to_follow(stream);
    bool served = self != nullptr && wait_for_output(self, offset, offset + length) &&
                  pfs_chunks_get(cache->chunks, owner, buffer, length, offset) == length;
    cache->counters.bytes_from_running_scans += served ? length : 0;
    return served;
}

static void
status_clear(void *status)
{
    g_free(((PfsScanStatus *)status)->path);
}

GArray *
pfs_scans_running(PfsCache *cache)
{
    GArray *statuses = g_array_new(false, false, sizeof(PfsScanStatus));
    g_array_set_clear_func(statuses, status_clear);
    PFS_LOCKED(&cache->lock);
    for (GList *link = cache->jobs.head; link != nullptr; link = link->next) {
        PfsScanRun *run = link->data;
        const PfsRecipe *recipe = &run->stream->recipe;
        if (!run->is_scanning)
            continue;
        PfsScanStatus status = {pfs_file_path(recipe->origin), MIN(run->done, recipe->input->size),
                                recipe->input->size};
        g_array_append_val(statuses, status);
    }
    return statuses;
}
