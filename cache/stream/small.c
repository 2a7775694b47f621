#include "cache/stream/small.h"

#include <stdatomic.h>

struct PfsSmallStream {
    size_t size;
    uint8_t data[];
};

static void
small_free(PfsCache *cache, PfsSmallStream *small)
{
    if (small != nullptr)
        pfs_budget_release(&cache->budget, PFS_USE_SMALL_STREAMS, small->size);
    g_free(small);
}

static void
replace(PfsStream *stream, PfsSmallStream *small)
{
    small_free(stream->cache, atomic_exchange(&stream->small, small));
}

void
pfs_small_stream_keep(PfsStream *stream, const uint8_t *data, size_t size)
{
    if (!pfs_budget_take(&stream->cache->budget, PFS_USE_SMALL_STREAMS, size))
        return;
    PfsSmallStream *small = g_malloc(sizeof *small + size);
    small->size = size;
    memcpy(small->data, data, size);
    replace(stream, small);
}

bool
pfs_small_stream_read(PfsStream *stream, uint8_t *buffer, size_t length, uint64_t offset)
{
    PfsSmallStream *small = stream->small != nullptr ? atomic_exchange(&stream->small, nullptr) : nullptr;
    if (small == nullptr)
        return false;
    memcpy(buffer, small->data + offset, length);
    stream->cache->counters.bytes_from_small_streams += length;
    if (length == small->size)
        small_free(stream->cache, small);
    else
        replace(stream, small);
    return true;
}

void
pfs_small_stream_drop(PfsStream *stream)
{
    replace(stream, nullptr);
}
