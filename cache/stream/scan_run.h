/* Does the work of a scan job (scan_job.h). It loads a stream's index from the store, or runs the scan, keeps
 * the output for the reads to come, and decides whether the new index may be stored. */
#pragma once
#include "cache/stream/state.h"

/* What the scanning thread shares with those who have joined it. */
typedef struct {
    PfsSource input; /* through which the scan reads */
    PfsStream *stream;
    PfsEffort effort;
    const PfsIndex *lost; /* the index that failed, or nullptr for a first scan */
    PfsLoan loan;

    /* May be nullptr. It is told of each stretch of output once that has been kept. */
    void (*on_output)(void *run, const PfsScanOutput *output);

    _Atomic bool is_scanning;
    _Atomic bool abandoned; /* another thread has taken the stream over */
    _Atomic uint64_t done;  /* of the input */
} PfsScanRun;

/* nullptr if the store has none. */
PfsIndex *pfs_stream_load_index(PfsStream *stream);

/* For a PfsStream that needs no decoding, such as a plain tar or a zip. Reads the archive's headers again,
 * and says whether they and the input's first and last bytes still agree with the index. */
bool pfs_stream_has_same_layout(void *stream);

PfsIndex *pfs_scan_run(PfsScanRun *self, GError **error);
