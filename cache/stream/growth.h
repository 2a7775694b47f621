/* Keeps the decoded bytes of a compressed file up to date while the file is being appended to. Each scan
 * resumes near the place where the last one stopped, and no index of these scans is stored. One thread at a
 * time may use it. */
#pragma once
#include "cache/stream/stream.h"

typedef struct PfsGrowth PfsGrowth;

/* What a file has been seen to hold. */
typedef struct {
    /* Borrowed. It is what precedes the last flush or member's end at which the file was seen to end. nullptr
     * if the file has not ended at either. */
    PfsSource *content;
    bool is_verified; /* the format's checksums cover all of that */
    bool is_whole;    /* the file was sound when it was last scanned */
    bool is_costly;   /* the next scan must decode much of the file again, as it can resume nowhere nearer */
} PfsGrown;

/* `first` is a scanned stream of `file`, or of an earlier version of it. nullptr if its format or its verdict
 * allows no scan to go on from there. */
PfsGrowth *pfs_growth_new(PfsStream *first, PfsFile *file);
void pfs_growth_free(PfsGrowth *self);

/* Scans the file up to its new `size`. All of it may decode to `max_size` bytes. This fails with ESTALE if
 * the file has been rewritten, or if what was added is more than cut short: only a scan of the whole file can
 * judge it then. */
[[nodiscard]] bool pfs_growth_advance(PfsGrowth *self, uint64_t size, uint64_t max_size, GError **error);

const PfsGrown *pfs_growth_state(const PfsGrowth *self);

/* pfs_index_edges() of the first `size` bytes that the file holds now. */
[[nodiscard]] bool pfs_growth_edges(PfsFile *file, uint64_t size, uint64_t *edges, GError **error);
