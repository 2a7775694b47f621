/* The scans under way: how many may run at once, and how far each has come. */
#pragma once
#include "cache/origin/files.h"

typedef struct PfsScans PfsScans;

PfsScans *pfs_scans_new(unsigned threads);
void pfs_scans_free(PfsScans *self);

/* Registers a scan of `input`, which lies in `origin`. The scan reads through the returned source, and ends
 * with its last unref. If `queued`, this first waits for a turn among the scans of about the same size, so
 * that a small file never waits for large ones. */
PfsSource *pfs_scans_begin(PfsScans *self, PfsSource *input, PfsFile *origin, bool queued);

/* How much of its input a scan has read, from 0 to 1. */
double pfs_scan_progress(PfsSource *scan);

/* Makes every scan fail with ECANCELED, now and later. */
void pfs_scans_cancel(PfsScans *self);
PFS_CHECKED bool pfs_scans_check(PfsScans *self, GError **error);

typedef struct {
    char *path; /* of the source file */
    uint64_t done;
    uint64_t size;
} PfsScanStatus;

/* An array of PfsScanStatus, which owns the paths. */
GArray *pfs_scans_running(PfsScans *self);

/* The input bytes that all scans have read so far. */
uint64_t pfs_scans_bytes_read(PfsScans *self);
