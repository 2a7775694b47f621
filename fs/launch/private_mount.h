/* A mount on a temporary folder, for `plainfs run`. A child process serves it, and the mount ends when this
 * process does, even if this process is killed. */
#pragma once
#include "fs/fuse/mount.h"

typedef struct {
    char *point;
    pid_t daemon;
} PfsPrivateMount;

/* Runs in the child. It is to mount with these options, and return when the mount has ended. */
typedef bool (*PfsServeFunction)(const PfsMountOptions *options, void *data, GError **error);

/* Returns once the mount can be used. Of the options it sets those that concern the mount point and the
 * process. The process must not have started any thread. Clear the mount even if this fails. */
[[nodiscard]] bool pfs_private_mount_start(PfsPrivateMount *self, PfsMountOptions options,
                                           PfsServeFunction serve, void *data, GError **error);

/* Unmounts even if files are open, and waits until the daemon has stored its indexes. */
void pfs_private_mount_clear(PfsPrivateMount *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsPrivateMount, pfs_private_mount_clear)
