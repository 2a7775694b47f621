#include "cache/stream/ahead.h"

#include "decode/base/lock.h"

#define MAX_READERS 64
/* The kernel reorders reads, and a walk over an archive skips about. */
#define SLACK ((uint64_t)1 << 20)
/* A reader counts as sequential after this many bytes. */
#define EVIDENCE ((uint64_t)192 << 10)
#define JOB ((uint64_t)1 << 20)
/* Decoded beyond what keeps the workers busy, so that the reader need not wait when one is preempted.
 * It grows with the run, as a reader of one split of a file will not use it. */
#define RESERVE ((uint64_t)8 << 20)
/* In less memory than this, the reserve would push out what is yet to be read. */
#define RESERVE_FROM (8 * RESERVE)

typedef struct {
    uint64_t owner;
    uint64_t position; /* the end of its furthest read */
    uint64_t run;      /* bytes read so far */
    uint64_t ordered;  /* what precedes this has been given to the workers */
    uint64_t job;      /* the length of the last job */
    uint64_t retired;
    uint64_t used;
    bool finished;
} Reader;

struct PfsReaders {
    pthread_mutex_t lock; /* guards the rest */
    uint64_t clock;
    Reader readers[MAX_READERS];
};

typedef struct {
    PfsStream *stream;
    const Reader *reader;
    uint64_t start, end;
} Job;

PfsReaders *
pfs_readers_new(void)
{
    PfsReaders *self = g_new0(PfsReaders, 1);
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

void
pfs_readers_free(PfsReaders *self)
{
    g_free(self);
}

/* Also counts the sequential readers that are active, this one included. */
static Reader *
find_reader(PfsReaders *self, uint64_t owner, uint64_t offset, unsigned *active)
{
    Reader *found = NULL;
    Reader *oldest = self->readers;
    *active = 1;
    for (Reader *reader = self->readers; reader < self->readers + MAX_READERS; reader++) {
        if (found == NULL && reader->owner == owner && offset + SLACK >= reader->position &&
            offset <= MAX(reader->position + SLACK, reader->ordered))
            found = reader;
        else if (reader->run >= SLACK && !reader->finished &&
                 reader->used + 4 * (uint64_t)MAX_READERS > self->clock)
            (*active)++;
        if (reader->used < oldest->used)
            oldest = reader;
    }
    if (found == NULL) {
        found = oldest;
        *found = (Reader){.owner = owner, .position = offset, .job = JOB, .retired = offset};
    }
    found->used = ++self->clock;
    return found;
}

/* Notes the read, and returns how far the workers should get ahead: 0 if they have enough to do. */
static uint64_t
note_read(PfsStream *stream, uint64_t offset, size_t length, Reader **found, uint64_t *start)
{
    PfsCache *cache = stream->cache;
    PFS_LOCKED(&cache->readers->lock);
    unsigned active;
    Reader *reader = *found = find_reader(cache->readers, stream->owner, offset, &active);
    if (offset + length > reader->position) {
        reader->run += length;
        reader->position = offset + length;
        reader->finished = reader->position == stream->source.size;
    }
    if (reader->run < EVIDENCE)
        return 0;

    /* The kernel has what lies well behind, and reusing its memory keeps the CPU's cache warm. */
    uint64_t lag = MIN(2 * SLACK, cache->options.memory / 8);
    if ((active > 1 || reader->run > 4 * lag) && reader->position > reader->retired + lag + lag / 2) {
        pfs_chunks_retire(cache->chunks, stream->owner, reader->retired, reader->position - lag);
        reader->retired = reader->position - lag;
    }

    /* Enough readers keep every CPU busy by themselves. */
    unsigned threads = cache->options.decode.threads;
    if (active > 2 * threads)
        return 0;
    uint64_t reserve = cache->options.memory >= RESERVE_FROM ? MIN(RESERVE, reader->run / 8) : 0;
    uint64_t window = MIN(2 * reader->run, (threads + 1) * reader->job + reserve);
    uint64_t horizon =
        MIN(reader->position + MIN(window, cache->options.memory / 2 / active), stream->source.size);
    *start = MAX(reader->ordered, reader->position - reader->position % PFS_CHUNK);
    if (*start >= horizon)
        return 0;
    reader->ordered = horizon;
    return horizon;
}

/* A job ends at a seek point where one is near, so that the next can start there on another thread. */
static uint64_t
job_end(PfsStream *stream, uint64_t start)
{
    uint64_t budget = stream->cache->options.memory / 4;
    uint64_t end = start + MIN(JOB, budget / PFS_CHUNK * PFS_CHUNK + PFS_CHUNK);
    PfsSpan span;
    if (pfs_index_find_span(stream->index, end - 1, &span, NULL) && span.end - start <= budget)
        end = (span.end + PFS_CHUNK - 1) / PFS_CHUNK * PFS_CHUNK;
    return MIN(end, stream->source.size);
}

/* On a busy machine the reader may get there first, and what it has passed may have left the cache again. */
static uint64_t
first_unread(const Job *job)
{
    PFS_LOCKED(&job->stream->cache->readers->lock);
    uint64_t position = job->reader->owner == job->stream->owner ? job->reader->position : 0;
    return MAX(job->start, position - position % PFS_CHUNK);
}

static void
job_run(void *data)
{
    Job *job = data;
    pfs_stream_prefetch(job->stream, first_unread(job), job->end, false);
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
    if (stream->source.size <= 2 * EVIDENCE)
        return;
    Reader *reader;
    uint64_t start = 0;
    uint64_t horizon = note_read(stream, offset, length, &reader, &start);
    if (horizon == 0)
        return;
    uint64_t end = start;
    while (end < horizon) {
        start = end;
        end = job_end(stream, start);
        Job *job = g_new(Job, 1);
        *job = (Job){(PfsStream *)pfs_source_ref(&stream->source), reader, start, end};
        pfs_pool_offer(stream->cache->read_ahead, job_run, job_free, job);
    }
    PFS_LOCKED(&stream->cache->readers->lock);
    if (reader->owner == stream->owner) {
        reader->ordered = MAX(reader->ordered, end);
        reader->job = MAX(end - start, JOB);
    }
}
