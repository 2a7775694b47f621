/* Finds the stored index of an input, and stores a new one. It decides what vouches for an index. */
#pragma once
#include "cache/origin/files.h"
#include "cache/store/store.h"
#include "decode/scan/scan.h"

/* What an index belongs to. */
typedef struct {
    PfsKey key;      /* stands for the input's bytes and for every option that affects the scan */
    PfsFile *origin; /* the source file in which the input lies */
    PfsDecoderSetup setup;
} PfsIndexed;

/* For PfsScan.identity. */
uint64_t pfs_indexed_identity(const PfsIndexed *self);

/* NULL if the store has no index that can be trusted. */
PfsIndex *pfs_indexed_load(const PfsIndexed *self, PfsStore *store);

/* Returns an equal index that lets go of the bytes once they are written. `pinned` is as for pfs_store_put().
 */
PfsIndex *pfs_indexed_save(const PfsIndexed *self, PfsStore *store, PfsSource *bytes, bool pinned,
                           GError **error);
