/* The steps from parsed options to a running mount. Both an ordinary mount and `plainfs run` take them. */
#pragma once
#include "fs/cli/settings.h"
#include "fs/view/sources.h"

/* Names the mount after its sources, and asks for a password if one is needed. */
[[nodiscard]] bool pfs_mount_prepare(PfsSettings *settings, const char *const *given,
                                     const PfsSources *sources, GError **error);

/* Makes the cache and the view, and then is as pfs_mount(). */
[[nodiscard]] bool pfs_mount_sources(const PfsSettings *settings, const char *const *given,
                                     const PfsMountOptions *options, GError **error);
