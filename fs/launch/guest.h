/* Runs the command that the user gives to `plainfs run`, once the mount is ready for it. */
#pragma once
#include "decode/base/error.h"

/* The words with the mount point in place of "{}", for the caller to free. *inside says that there was none,
 * so that the command runs inside the mount. */
char **pfs_guest_expand(const char *const *command, const char *mount_point, bool *inside);

/* Runs it inside the mount, or in the working folder if an argument has "{}", which stands for the mount
 * point. Signals that are sent to this process go on to the command. `tick` is called each second while it
 * runs. *wait_status is as waitpid() gives it. A command that cannot be started ends with 126 or 127, as in a
 * shell. */
[[nodiscard]] bool pfs_guest_run(const char *const *command, const char *mount_point,
                                 void (*tick)(void *data), void *data, int *wait_status, GError **error);
