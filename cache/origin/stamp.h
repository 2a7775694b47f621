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
[[nodiscard]] bool pfs_stamp_at(int folder, const char *name, PfsStamp *stamp, GError **error);

/* Stamps a folder that is about to be listed by its parent. If a file system is mounted there, it uses what
 * the kernel remembers, because that file system may hang. */
[[nodiscard]] bool pfs_stamp_subfolder(int folder, const char *name, PfsStamp *stamp, GError **error);

/* Whether the device, the inode number, the birth and the type agree. */
bool pfs_stamp_same_file(const PfsStamp *a, const PfsStamp *b);

bool pfs_stamp_same_size_and_mtime(const PfsStamp *a, const PfsStamp *b);

/* Whether the size and both times agree. Use it for two stamps that are known to be of one file. */
bool pfs_stamp_same_state(const PfsStamp *a, const PfsStamp *b);

/* Whether both the file and its state agree. */
bool pfs_stamp_same_version(const PfsStamp *a, const PfsStamp *b);

/* Whether `now` can be of the file that `before` showed at the same path. It allows for file systems that
 * give an untouched file a new number. */
bool pfs_stamp_may_succeed(const PfsStamp *now, const PfsStamp *before);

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

/* How many microseconds ago the file last changed, if its ctime comes from this host's clock. */
gint64 pfs_stamp_age(const PfsStamp *stamp);

/* For how many more microseconds the file could change without changing its stamp. Usually 0. */
gint64 pfs_stamp_unsettled_for(const PfsStamp *stamp);

/* Waits that long. From then on, a change to the file changes its stamp. */
void pfs_stamp_wait_until_settled(const PfsStamp *stamp);
