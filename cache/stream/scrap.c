#include "cache/stream/scrap.h"

#include <stdatomic.h>

struct PfsScrap {
    size_t size;
    uint8_t data[];
};

static void
scrap_free(PfsCache *cache, PfsScrap *scrap)
{
    if (scrap != NULL)
        cache->scrap_bytes -= scrap->size;
    g_free(scrap);
}

static void
replace(PfsStream *stream, PfsScrap *scrap)
{
    scrap_free(stream->cache, atomic_exchange(&stream->scrap, scrap));
}

void
pfs_scrap_keep(PfsStream *stream, const uint8_t *data, size_t size)
{
    PfsCache *cache = stream->cache;
    if (cache->scrap_bytes + size > cache->options.memory / 2)
        return;
    cache->scrap_bytes += size;
    PfsScrap *scrap = g_malloc(sizeof *scrap + size);
    scrap->size = size;
    memcpy(scrap->data, data, size);
    replace(stream, scrap);
}

bool
pfs_scrap_read(PfsStream *stream, uint8_t *buffer, size_t length, uint64_t offset)
{
    PfsScrap *scrap = stream->scrap != NULL ? atomic_exchange(&stream->scrap, NULL) : NULL;
    if (scrap == NULL)
        return false;
    memcpy(buffer, scrap->data + offset, length);
    if (length == scrap->size)
        scrap_free(stream->cache, scrap);
    else
        replace(stream, scrap);
    return true;
}

void
pfs_scrap_drop(PfsStream *stream)
{
    replace(stream, NULL);
}
