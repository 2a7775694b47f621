/* Makes sure that a file is what it was, and that nobody is writing it, before it is moved or deleted. */
#pragma once
#include "cache/origin/stamp.h"

/* Why something is left alone although nothing has failed. */
#define PFS_LEFT_ALONE (pfs_left_alone_quark())
GQuark pfs_left_alone_quark(void);

typedef enum {
    PFS_LEFT_BUSY,    /* it is open for writing */
    PFS_LEFT_CHANGED, /* since it was stamped */
    PFS_LEFT_GONE,
    PFS_LEFT_UNSAFE, /* for any other reason */
} PfsLeftAlone;

/* Sets the error and yields false. */
#define pfs_leave(error, code, ...) (g_set_error(error, PFS_LEFT_ALONE, code, __VA_ARGS__), false)

typedef enum {
    PFS_GUARD_ASSUME_CLOSED = 1, /* do not ask whether it is open for writing */
    PFS_GUARD_MOVED = 2,         /* we have renamed it, which changed its ctime */
} PfsGuardFlags;

/* Whether a regular file still has the bytes that it had. */
bool pfs_guard_is_unchanged(const PfsStamp *then, const PfsStamp *now, PfsGuardFlags flags);

/* Opens the file for reading if it is unchanged and nobody has it open for writing, and else returns -1.
 * While the descriptor is open, whoever opens the file for writing waits. SIGIO must be ignored. */
int pfs_guard_open(int folder, const char *name, const PfsStamp *stamp, PfsGuardFlags flags, GError **error);

/* Fails if the file has changed since pfs_guard_open(), or somebody is waiting to write it. */
[[nodiscard]] bool pfs_guard_check(int fd, const PfsStamp *stamp, PfsGuardFlags flags, GError **error);
