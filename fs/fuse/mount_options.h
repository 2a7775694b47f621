/* The options that say where and how to mount. Those that decide what the mount shows are in
 * fs/tree/options.h. */
#pragma once
#include <stdint.h>

/* For uid, gid, umask and max_read. */
constexpr uint64_t PFS_UNSET = UINT64_MAX;

typedef struct {
    const char *source;
    const char *mount_point; /* absolute */
    char **fuse_options;     /* passed on to libfuse */
    bool foreground;
    bool allow_other;
    bool allow_root; /* narrows allow_other */
    bool prescan;
    bool remove_point; /* when the mount has ended */
    uint64_t uid, gid, umask, max_read;
    void (*detached)(void); /* called in the daemon once it has no terminal */
    /* Called in the process that was started, as soon as the mount can be used. It may be nullptr. */
    void (*mounted)(void *data);
    void *mounted_data;
} PfsMountOptions;
