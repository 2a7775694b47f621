/* Serves a view through FUSE. */
#pragma once
#include "fs/view/view.h"

/* For uid, gid, umask and max_read. */
#define PFS_UNSET UINT64_MAX

typedef struct {
    const char *source;
    const char *mount_point; /* absolute */
    char **fuse_options;     /* passed on to libfuse */
    bool foreground;
    bool allow_other;
    bool allow_root; /* narrows allow_other */
    bool prescan;
    uint64_t uid, gid, umask, max_read;
    void (*detached)(void); /* called in the daemon once it has no terminal */
} PfsMountOptions;

/* Mounts, and returns when the mount has ended. Unless in the foreground, the calling process exits as soon
 * as the mount answers, and it is a child that returns. The process must not have started any thread. */
PFS_CHECKED bool pfs_mount(const PfsMountOptions *options, PfsView *view, PfsCache *cache, GError **error);
