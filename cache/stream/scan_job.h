/* A scan job: one thread's work to get a stream's index, from the store or by a scan. Other threads join it,
 * to wait for its end or to read its output as that arrives. Safe from any thread. */
#pragma once
#include "cache/stream/state.h"

/* Gets the stream its first index, as far as the effort allows. */
[[nodiscard]] bool pfs_scan_job_settle(PfsStream *stream, PfsEffort effort, GError **error);

/* Replaces an index that failed with an equal one, or finds that the input has changed. */
[[nodiscard]] bool pfs_scan_job_recover(PfsStream *stream, const PfsIndex *lost, GError **error);

/* As pfs_stream_read_early(). */
bool pfs_scan_job_read(PfsStream *stream, void *buffer, size_t length, uint64_t offset);

typedef struct {
    char *path; /* of the source file */
    uint64_t done;
    uint64_t size;
} PfsScanStatus;

/* An array of PfsScanStatus for the scans under way, which owns the paths. */
GArray *pfs_scans_running(PfsCache *cache);
