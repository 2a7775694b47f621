/* What the parts of cache/stream share about one decoded stream. Others see only stream.h. */
#pragma once
#include "cache/stream/cache.h"
#include "cache/stream/recipe.h"

typedef struct PfsStream PfsStream;
typedef struct PfsSmallStream PfsSmallStream;
typedef struct PfsScanJob PfsScanJob;

struct PfsStream {
    PfsSource source; /* its content, whose reference count it shares */
    PfsCache *cache;
    PfsRecipe recipe;
    _Atomic uint64_t owner;        /* of its chunks and cursors */
    PfsIndex *_Atomic index;       /* nullptr until scanned */
    PfsSmallStream *_Atomic small; /* or nullptr */
    _Atomic uint64_t detours;      /* bytes decoded only to reach others */
    _Atomic uint64_t delivered;    /* bytes that were wanted, whether decoded for that or found in memory */
    _Atomic uint64_t filled;       /* see fill.h */
    _Atomic bool filling;
    _Atomic bool spilled;
    _Atomic bool secret; /* see PfsDecoder.secret */
    _Atomic bool stale;
    _Atomic bool may_follow; /* see pfs_indexed_load() */

    /* Guarded by the cache's lock. */
    bool missed;      /* the store had no index when last asked */
    PfsScanJob *job;  /* that loads or scans, or nullptr */
    GSList *replaced; /* indexes that failed, which readers may still be using */
    uint64_t charged; /* to the ledger */
};

static inline PfsDecoderSetup
pfs_stream_setup(const PfsStream *self)
{
    return (PfsDecoderSetup){.input = self->recipe.input,
                             .options = &self->cache->options.decode,
                             .depth = self->recipe.depth,
                             .parameters = self->recipe.parameters,
                             .from = self->recipe.from};
}
