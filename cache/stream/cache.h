/* What all the streams of one mount or command share: the scheduler, the ledger, the caches of decoded bytes,
 * and the store of indexes. */
#pragma once
#include "cache/origin/stamp.h"
#include "cache/store/store.h"
#include "cache/stream/cursors.h"
#include "cache/stream/readers.h"
#include "cache/stream/spill.h"
#include "cache/work/chunks.h"
#include "cache/work/counters.h"
#include "cache/work/loans.h"
#include "cache/work/scheduler.h"

typedef struct {
    const char *index;        /* a folder, or nullptr to store nothing */
    const char *shared_index; /* or nullptr */
    const char *spill_dir;    /* or nullptr: beside the indexes, or else in /var/tmp */
    uint64_t memory, spill, index_size;
    bool ignore_stored; /* scan afresh, whatever the store holds */
    bool verdicts_only; /* nobody will read files, so a scan keeps only what nested sources need */
    PfsDecodeOptions decode;
} PfsCacheOptions;

typedef struct {
    PfsCacheOptions options; /* its strings outlive the cache */
    int spill_folder;        /* the one in use, or -1 */
    GError *store_failure;   /* why options.index cannot be used, or nullptr */
    uint64_t quick_spill;    /* how much of a stream the disk takes without slowing its scan */

    PfsScheduler *scheduler;
    PfsBudget budget;
    PfsLoans *loans;
    PfsChunks *chunks;
    PfsSpill *spill;
    PfsStore *store;
    PfsCursors *cursors;
    PfsReaders readers;

    PfsCounters counters;
    _Atomic uint64_t scanned_bytes; /* of inputs */
    _Atomic uint64_t decoded_bytes;

    pthread_mutex_t lock; /* guards the list, and which job each stream has */
    GQueue jobs;          /* the scan jobs under way */
} PfsCache;

/* Opens the folders, and so comes before mounting. A store or spill file that cannot be made is done
 * without. It starts no thread. */
PfsCache *pfs_cache_new(const PfsCacheOptions *options, GError **error);

/* Starts the workers. Call it after any fork. */
void pfs_cache_start(PfsCache *self);

/* Ends scans and speculation. Whatever is still running fails with ECANCELED. */
void pfs_cache_stop(PfsCache *self);

/* Writes the indexes that are still queued. Every PfsStream must be gone. */
void pfs_cache_free(PfsCache *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsCache, pfs_cache_free)

/* Has a worker open the store, so that the first lookup need not. Call it once the cache has started. */
void pfs_cache_warm_up(PfsCache *self);
