/* What the file system says about a file, and what that tells about its identity and version. */
#pragma once
#include <stdint.h>
#include <sys/stat.h>

#include "cache/origin/descriptor.h"
#include "cache/origin/trust.h"
#include "cache/work/key.h"
#include "decode/base/error.h"

typedef struct {
    uint64_t device, inode;
    uint64_t birth; /* tells a file from an earlier one with its inode number; 0 if unknown */
    uint64_t size, blocks;
    struct timespec mtime, ctime;
    uint32_t mode, links, uid, gid;
} PfsStamp;

/* Never follows a link. An empty name means the descriptor itself. */
PFS_CHECKED bool pfs_stamp_at(int folder, const char *name, PfsStamp *stamp, GError **error);

bool pfs_stamp_same_file(const PfsStamp *a, const PfsStamp *b);
bool pfs_stamp_same_version(const PfsStamp *a, const PfsStamp *b);

static inline bool
pfs_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static inline struct timespec
pfs_later_time(struct timespec a, struct timespec b)
{
    return a.tv_sec > b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec > b.tv_nsec) ? a : b;
}

/* Adds the size and times, which mean the same on every host that mounts the file. */
PfsKey pfs_key_add_version(PfsKey key, const PfsStamp *stamp);

/* For how many more microseconds the file could change without changing its stamp. Usually 0. */
gint64 pfs_stamp_unsettled_for(const PfsStamp *stamp);

/* Waits that long. From then on, a change to the file changes its stamp. */
void pfs_stamp_wait_until_settled(const PfsStamp *stamp);
