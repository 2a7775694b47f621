/* Chooses and makes the folder to mount on. */
#pragma once
#include "decode/base/error.h"
#include "fs/tree/options.h"

/* Makes the folder if it is missing, and returns its absolute path. It refuses one that a plainfs mount is
 * on. */
char *pfs_mount_point_prepare(const char *path, GError **error);

/* Makes a new folder in the working folder, named after the sources, and returns its absolute path. It
 * refuses if `label`, the SOURCE as `status` gives it, is mounted on such a folder already. */
char *pfs_mount_point_invent(const char *const *sources, const char *label, const PfsViewOptions *options,
                             GError **error);
