/* The mounts that the launcher makes: one for each source, in $XDG_RUNTIME_DIR/plainfs. */
#pragma once
#include <stdbool.h>

#include "fs/fuse/json.h"

/* The folder that shows `source`, a resolved path. It is mounted unless it already is. The caller frees it.
 */
char *pfs_browse_mount(const char *source, GError **error);

/* Ends the mount whose source is `path` or that holds it; with NULL, all of them. Open files stay readable,
 * unless a scan had to be stopped. */
bool pfs_browse_unmount(const char *path, GError **error);

/* The brief status of a mount, or NULL once it has ended. */
json_t *pfs_browse_status(const char *point);
