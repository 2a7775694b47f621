/* What `compact` prints as it goes, and the JSON that it prints at the end. Safe from any thread. */
#pragma once
#include <pthread.h>

#include "fs/cli/command.h"
#include "fs/cli/output.h"
#include "fs/compact/compaction.h"

typedef struct {
    bool dry_run, undo;
    pthread_mutex_t lock; /* guards the rest */
    json_t *result;
    PfsExit status;
    uint64_t removed, written;
    uint64_t unchanged,
        untaken;     /* folders; the untaken are those unchanged ones that have a file passed over or kept */
    uint64_t tables; /* files that were passed over for lack of header= */
    bool warned_of_header;
} PfsCompactReport;

void pfs_compact_report_init(PfsCompactReport *self, bool dry_run, bool undo);
void pfs_compact_report_clear(PfsCompactReport *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsCompactReport, pfs_compact_report_clear)

void pfs_compact_report_folder(PfsCompactReport *self, const PfsCompaction *compaction);
void pfs_compact_report_recovered(PfsCompactReport *self, const char *path);

/* A folder that was `skipped`, or else failed. */
void pfs_compact_report_error(PfsCompactReport *self, const char *path, const GError *error, bool skipped);

void pfs_compact_report_summarise(PfsCompactReport *self, gint64 duration);
