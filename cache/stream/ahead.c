#include "cache/stream/ahead.h"

#include "cache/stream/content.h"
#include "cache/work/pattern.h"
#include "decode/base/lock.h"

constexpr uint64_t JOB = 1 << 20;
/* Decoded beyond what keeps the workers busy, so that the reader need not wait when one is preempted.
 * It grows with the run, as a reader of one split of a file will not use it. */
constexpr uint64_t RESERVE = 8 << 20;
/* In less memory than this, the reserve would push out what is yet to be read. */
constexpr uint64_t RESERVE_FROM = 8 * RESERVE;
/* A short run in an archive is mostly one folder, and its reader may have come from what follows it. */
constexpr uint64_t ARCHIVE_EVIDENCE = 4 << 20;

typedef struct {
    PfsStream *stream;
    const PfsReader *reader;
    uint64_t start, end;
} Job;

/* Also counts the sequential readers that are active, this one included. */
static PfsReader *
find_reader(PfsReaders *self, uint64_t owner, uint64_t offset, unsigned *active)
{
    PfsReader *found = nullptr;
    PfsReader *oldest = self->readers;
    *active = 1;
    for (PfsReader *reader = self->readers; reader < self->readers + PFS_MAX_READERS; reader++) {
        if (found == nullptr && reader->owner == owner && pfs_pattern_is_continued(&reader->pattern, offset))
            found = reader;
        else if (reader->pattern.run >= PFS_FORWARD_SLACK && !reader->finished &&
                 reader->used + 4 * (uint64_t)PFS_MAX_READERS > self->clock)
            (*active)++;
        if (reader->used < oldest->used)
            oldest = reader;
    }
    if (found == nullptr) {
        found = oldest;
        *found = (PfsReader){.owner = owner, .pattern = pfs_pattern_starting_at(offset), .job = JOB};
    }
    found->used = ++self->clock;
    return found;
}

/* Notes the read, and returns what the workers should decode. */
static PfsRange
note_read(PfsStream *stream, PfsRange read, PfsReader **found)
{
    PfsCache *cache = stream->cache;
    uint64_t memory = cache->options.memory;
    unsigned threads = cache->options.decode.threads;
    PFS_LOCKED(&cache->readers.lock);
    unsigned active;
    PfsReader *reader = *found = find_reader(&cache->readers, stream->owner, read.start, &active);
    PfsPattern *pattern = &reader->pattern;
    uint64_t reserve = memory >= RESERVE_FROM ? MIN(RESERVE, pattern->run / 8) : 0;
    /* Enough readers keep every CPU busy by themselves. */
    uint64_t window =
        active > 2 * threads ? 0 : MIN((threads + 1) * reader->job + reserve, memory / 2 / active);
    if (stream->index->header.content == PFS_CONTENT_ARCHIVE && pattern->run < ARCHIVE_EVIDENCE)
        window = 0;
    PfsRange wanted = pfs_pattern_note_forward(pattern, read, window, stream->source.size);
    reader->finished = pattern->position == stream->source.size;

    /* The kernel has what lies well behind, and reusing its memory keeps the CPU's cache warm. */
    uint64_t lag = MIN(2 * PFS_FORWARD_SLACK, memory / 8);
    if (active > 1 || pattern->run > 4 * lag) {
        PfsRange passed = pfs_pattern_take_passed(pattern, lag);
        cache->counters.chunks_retired +=
            pfs_chunks_retire(cache->chunks, stream->owner, passed.start, passed.end);
    }
    return wanted;
}

/* A job ends at a seek point where one is near, so that the next can start there on another thread. */
static uint64_t
job_end(PfsStream *stream, uint64_t start)
{
    uint64_t budget = stream->cache->options.memory / 4;
    uint64_t end = start + MIN(JOB, budget / PFS_CHUNK * PFS_CHUNK + PFS_CHUNK);
    PfsSpan span;
    if (pfs_index_find_span(stream->index, end - 1, &span, nullptr) && span.end - start <= budget)
        end = (span.end + PFS_CHUNK - 1) / PFS_CHUNK * PFS_CHUNK;
    return MIN(end, stream->source.size);
}

/* On a busy machine the reader may get there first, and what it has passed may have left the cache again. */
static uint64_t
first_unread(const Job *job)
{
    PFS_LOCKED(&job->stream->cache->readers.lock);
    uint64_t position = job->reader->owner == job->stream->owner ? job->reader->pattern.position : 0;
    return MAX(job->start, position - position % PFS_CHUNK);
}

static void
job_run(void *data)
{
    Job *job = data;
    pfs_stream_decode_missing(job->stream, first_unread(job), job->end, false);
}

static void
job_free(void *job)
{
    pfs_source_unref(&((Job *)job)->stream->source);
    g_free(job);
}

void
pfs_read_ahead(PfsStream *stream, uint64_t offset, size_t length)
{
    if (stream->source.size <= 2 * PFS_FORWARD_EVIDENCE)
        return;
    PfsReader *reader;
    PfsRange wanted = note_read(stream, (PfsRange){offset, offset + length}, &reader);
    if (wanted.start >= wanted.end)
        return;
    uint64_t start = wanted.start - wanted.start % PFS_CHUNK;
    uint64_t end = start;
    while (end < wanted.end) {
        start = end;
        end = job_end(stream, start);
        Job *job = g_new(Job, 1);
        *job = (Job){(PfsStream *)pfs_source_ref(&stream->source), reader, start, end};
        stream->cache->counters.bytes_read_ahead += end - start;
        pfs_schedule(stream->cache->scheduler, PFS_AHEAD, (PfsTask){job_run, job_free, job});
    }
    PFS_LOCKED(&stream->cache->readers.lock);
    if (reader->owner == stream->owner) {
        reader->pattern.advised = MAX(reader->pattern.advised, end);
        reader->job = MAX(end - start, JOB);
    }
}
