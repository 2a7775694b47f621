#include "cache/stream/sweep.h"

#include <stdatomic.h>

/* The detours must add up to this many spans first. */
#define EVIDENCE 32
/* The sweep decodes at most this many bytes for each that was a detour. */
#define PACE 4
#define STEP ((uint64_t)1 << 20)

static bool
is_due(PfsStream *stream)
{
    PfsCache *cache = stream->cache;
    const PfsIndex *index = stream->index;
    uint64_t size = stream->source.size;
    uint64_t detours = stream->detours;
    return detours > stream->delivered && detours / EVIDENCE > size / (index->header.point_count + 1) &&
           stream->swept < MIN(size, PACE * detours) && cache->options.decode.threads > 1 &&
           !stream->secret && size <= MIN(cache->quick_spill, pfs_spill_budget(cache->spill) / 2);
}

static void
sweep(void *data)
{
    PfsStream *stream = data;
    bool to_disk = stream->source.size > stream->cache->options.memory / 2;
    while (is_due(stream) && pfs_scans_check(stream->cache->scans, NULL)) {
        uint64_t start = atomic_fetch_add(&stream->swept, STEP);
        pfs_stream_prefetch(stream, start, MIN(start + STEP, stream->source.size), to_disk);
    }
}

static void
end_sweep(void *data)
{
    PfsStream *stream = data;
    stream->sweeping = false;
    pfs_source_unref(&stream->source);
}

void
pfs_sweep_if_due(PfsStream *stream)
{
    if (!stream->sweeping && is_due(stream) && !atomic_exchange(&stream->sweeping, true))
        pfs_pool_offer(stream->cache->scan_ahead, sweep, end_sweep, pfs_source_ref(&stream->source));
}
