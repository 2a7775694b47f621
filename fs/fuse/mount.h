/* Mounts the tree of files that users see (the *view*) through FUSE, and runs the daemon until the mount
 * ends. */
#pragma once
#include "fs/fuse/mount_options.h"
#include "fs/view/view.h"

/* Whether libfuse knows this one option. */
bool pfs_mount_accepts(const char *option);

/* Mounts, and returns when the mount has ended. Unless in the foreground, the calling process exits as soon
 * as the mount answers, and it is a child that returns. The process must not have started any thread. */
[[nodiscard]] bool pfs_mount(const PfsMountOptions *options, PfsView *view, PfsCache *cache, GError **error);
