/* Estimates how long a mount's largest running scan will still take, by comparing the mount's status from one
 * second to the next, so that a person who is waiting can be told. */
#pragma once
#include "fs/fuse/json.h"

/* It starts as zeros. */
typedef struct {
    char *path; /* of the file that is being scanned, or nullptr */
    uint64_t done, size;
    gint64 first_seen, last_seen;
    double rate; /* in bytes a second, since the status before */
    bool steady; /* the rate before was about the same, so that an estimate is worth giving */
} PfsScanPace;

/* Call it about once a second. `now` is monotonic. */
void pfs_pace_note(PfsScanPace *self, const json_t *status, gint64 now);

/* Whether a scan has been seen twice, and will keep a person waiting for a while yet. */
bool pfs_pace_is_slow(const PfsScanPace *self);

/* "big.tar.gz (2.3 GB): 41%, about 10 seconds left". The caller frees it. */
char *pfs_pace_describe(const PfsScanPace *self);

void pfs_pace_clear(PfsScanPace *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsScanPace, pfs_pace_clear)
