/* What the parts of a running mount share. Internal to fs/fuse. */
#pragma once
#define FUSE_USE_VERSION 312
#include <fuse_lowlevel.h>

#include "fs/fuse/mount_options.h"
#include "fs/predict/listed.h"
#include "fs/predict/siblings.h"
#include "fs/view/survey.h"
#include "fs/view/view.h"

/* How long the kernel may trust what can change, in seconds. Changes must show within one. */
constexpr double PFS_SHORT_TIMEOUT = 0.75;
constexpr double PFS_LONG_TIMEOUT = 1e9;

typedef struct PfsCalls PfsCalls;
typedef struct PfsHandles PfsHandles;
typedef struct PfsNotices PfsNotices;
typedef struct PfsShedding PfsShedding;

typedef struct PfsSession {
    const PfsMountOptions *options;
    PfsView *view;
    PfsCache *cache;
    struct fuse_session *fuse;
    PfsCalls *calls;
    PfsHandles *handles;
    PfsListed *listed;
    PfsSiblings *siblings;
    PfsNotices *notices;
    PfsShedding *shedding;
    PfsSurvey *prescan;  /* or nullptr */
    uint32_t generation; /* of every id; it keeps a file handle from an earlier mount from matching one */
} PfsSession;

extern const struct fuse_lowlevel_ops pfs_operations;
