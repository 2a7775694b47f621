/* Deletes a file for `plainfs check`, or moves it to a quarantine folder, along with its *sidecar*, Hadoop's
 * ".NAME.crc". If the file has changed since it was stamped, or is being written, it stays, and the error is
 * PFS_LEFT_ALONE (guard.h). No file is lost by accident, even if the process is killed. */
#pragma once
#include "cache/origin/files.h"
#include "fs/tidy/guard.h"

typedef struct {
    PfsFiles *files;
    PfsGuardFlags flags;
    bool dry_run;
} PfsDiscarder;

[[nodiscard]] bool pfs_discard_delete(const PfsDiscarder *self, const char *path, const PfsStamp *stamp,
                                      GError **error);

/* Moves the file to its path within the quarantine, which may be on another file system and is made if it is
 * missing. New folders there are private. Returns the new path, numbered if the first was taken. */
char *pfs_discard_quarantine(const PfsDiscarder *self, const char *path, const PfsStamp *stamp,
                             const char *quarantine, GError **error);
