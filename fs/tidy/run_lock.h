/* Keeps two runs of `compact` apart if their sources are the same, or one lies within the other.
 * It leaves nothing on disk, and ends with the process. */
#pragma once
#include "cache/origin/stamp.h"

typedef struct PfsRunLock PfsRunLock;

/* `source` is absolute and has no links. Fails with EWOULDBLOCK if another run is in the way. Two runs may
 * both fail so, and should try again after a random time. */
PfsRunLock *pfs_run_lock_try(const char *source, GError **error);
void pfs_run_lock_free(PfsRunLock *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsRunLock, pfs_run_lock_free)
