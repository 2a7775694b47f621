/* One pass of a scan job over its input: where the output goes, and what becomes of the index. */
#pragma once
#include "cache/stream/state.h"

/* What the scanning thread shares with those who have joined it. */
typedef struct {
    PfsSource input; /* through which the scan reads */
    PfsStream *stream;
    PfsEffort effort;
    const PfsIndex *lost; /* the index that failed, or NULL for a first scan */
    PfsLoan loan;

    /* May be NULL. It is told of each stretch of output once that has been kept. */
    void (*on_output)(void *run, const PfsScanOutput *output);

    _Atomic bool is_scanning;
    _Atomic bool abandoned; /* another thread has taken the stream over */
    _Atomic uint64_t done;  /* of the input */
} PfsScanRun;

/* NULL if the store has none. */
PfsIndex *pfs_stream_load_index(PfsStream *stream);

/* For a PfsStream whose content is its input. Reads its headers again, and says whether they and the input's
 * edges are as its index has them. */
bool pfs_stream_has_same_layout(void *stream);

PfsIndex *pfs_scan_run(PfsScanRun *self, GError **error);
