#include "cache/stream/fill.h"

#include <stdatomic.h>

#include "cache/stream/content.h"

/* The detours must add up to this many spans first. */
constexpr int EVIDENCE = 32;
/* Filling decodes at most this many bytes for each that was a detour. */
constexpr int PACE = 4;
constexpr uint64_t STEP = 1 << 20;

static bool
is_due(PfsStream *stream)
{
    PfsCache *cache = stream->cache;
    const PfsIndex *index = stream->index;
    uint64_t size = stream->source.size;
    uint64_t detours = stream->detours;
    /* One who reads backward makes as many detours as it reads, and all of them prove useful. */
    return detours / 2 > stream->delivered && detours / EVIDENCE > size / (index->header.point_count + 1) &&
           stream->filled < MIN(size, PACE * detours) && cache->options.decode.threads > 1 &&
           !stream->secret && size <= MIN(cache->quick_spill, pfs_spill_budget(cache->spill) / 2);
}

static void
fill(void *data)
{
    PfsStream *stream = data;
    bool to_disk = stream->source.size > stream->cache->options.memory / 2;
    while (is_due(stream) && pfs_scheduler_check(stream->cache->scheduler, nullptr)) {
        uint64_t start = atomic_fetch_add(&stream->filled, STEP);
        stream->cache->counters.bytes_filled += STEP;
        pfs_stream_decode_missing(stream, start, MIN(start + STEP, stream->source.size), to_disk);
    }
}

static void
end_fill(void *data)
{
    PfsStream *stream = data;
    stream->filling = false;
    pfs_source_unref(&stream->source);
}

void
pfs_fill_if_due(PfsStream *stream)
{
    if (!stream->filling && is_due(stream) && !atomic_exchange(&stream->filling, true))
        pfs_schedule(stream->cache->scheduler, PFS_LATER,
                     (PfsTask){fill, end_fill, pfs_source_ref(&stream->source)});
}
