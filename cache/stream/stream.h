/* A scanned stream: its chunks come from memory, from the spill file, or from a decoder. */
#pragma once
#include "cache/stream/cache.h"
#include "decode/scan/scan.h"

typedef struct PfsScrap PfsScrap;

/* Embedded in PfsDecoded, whose reference count it shares. */
typedef struct {
    PfsSource source;
    PfsCache *cache;
    uint64_t owner; /* of its chunks and cursors */
    PfsSource *input;
    GBytes *parameters;
    PfsIndex *_Atomic index;    /* NULL until scanned; a replaced one lives as long as the stream */
    PfsScrap *_Atomic scrap;    /* or NULL */
    _Atomic uint64_t detours;   /* bytes decoded only to reach others */
    _Atomic uint64_t delivered; /* bytes decoded because they were wanted */
    _Atomic uint64_t swept;     /* see sweep.h */
    _Atomic bool sweeping;
    _Atomic bool spilled;
    _Atomic bool secret; /* see PfsDecoder.secret */
    uint8_t depth;
} PfsStream;

PfsDecoderSetup pfs_stream_setup(const PfsStream *self);

/* Keeps a scan's output for the read that is likely to follow. */
void pfs_stream_keep_scanned(PfsStream *self, const PfsScanOutput *output);

/* Fails with PFS_BAD_INDEX if the input does not decode to what the index describes. */
PFS_CHECKED bool pfs_stream_read(PfsStream *self, PfsIndex *index, uint8_t *buffer, size_t length,
                                 uint64_t offset, GError **error);

/* Decodes whatever the cache lacks of a range that starts at a chunk. */
void pfs_stream_prefetch(PfsStream *self, uint64_t start, uint64_t end, bool to_disk);

/* Frees what the stream holds in the cache, other than memory, which ages out. */
void pfs_stream_drop(PfsStream *self);
