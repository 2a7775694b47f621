/* Remembers the files met so far that are not sound, with their verdicts, so that `plainfs status` can list
 * them. Each is also logged as a GLib warning, once for each change in the kind of its verdict. Safe from any
 * thread. */
#pragma once
#include "decode/base/verdict.h"

typedef struct PfsVerdictLog PfsVerdictLog;

PfsVerdictLog *pfs_verdict_log_new(void);
void pfs_verdict_log_free(PfsVerdictLog *self);

bool pfs_verdict_log_is_empty(PfsVerdictLog *self);

/* A sound verdict takes the path off the list. */
void pfs_verdict_log_note(PfsVerdictLog *self, const char *path, PfsVerdict verdict);

/* Visits the paths and their PfsVerdict in byte order until `visit` returns true, with the log locked. It
 * also gives the number of files in each class, which may be more than the log keeps. */
void pfs_verdict_log_visit(PfsVerdictLog *self, GTraverseFunc visit, void *data,
                           uint64_t counts[PFS_CLASSES]);
