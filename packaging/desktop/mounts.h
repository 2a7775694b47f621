/* The mounts that the launcher makes: one for each source, in $XDG_RUNTIME_DIR/plainfs. */
#pragma once
#include "fs/fuse/json.h"

/* The folder that shows `source`, a resolved path, for the caller to free. `lists` holds the argument of each
 * -o, or is nullptr. A source that is mounted already is mounted anew only if there are options. */
char *pfs_browse_mount(const char *source, const char *const *lists, GError **error);

/* Ends the mount whose source is `path` or that holds it; with nullptr, all of them. Open files stay
 * readable, unless a scan had to be stopped. */
bool pfs_browse_unmount(const char *path, GError **error);
