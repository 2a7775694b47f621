/* Starts other programs of the desktop. */
#pragma once
#include "decode/base/error.h"

/* Opens a folder or a file in the default program for its type, or in the next best if that is
 * plainfs-browse. */
[[nodiscard]] bool pfs_open_elsewhere(const char *path, GError **error);

/* Starts plainfs-browse itself with a flag and a path, as a process that outlives this one and its terminal.
 */
[[nodiscard]] bool pfs_browse_spawn(const char *flag, const char *path, GError **error);
