#include "cache/origin/stamp.h"

#include <sys/sysmacros.h>

/* File times advance in ticks: of the kernel's clock, or of up to two seconds where they have no fraction. */
constexpr GTimeSpan FINE_TICK = 11 * G_TIME_SPAN_MILLISECOND;
constexpr GTimeSpan COARSE_TICK = 2 * G_TIME_SPAN_SECOND;

/* Since Linux 6.8, this asks for a mount id that is never used again. */
constexpr unsigned UNIQUE_MOUNT_ID = 0x4000U;

static bool
examine(int folder, const char *name, int flags, PfsStamp *stamp, uint64_t *mount_id, GError **error)
{
    struct statx info;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT | flags,
              STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID | UNIQUE_MOUNT_ID, &info) != 0)
        return pfs_fault(error, errno, "examining %s", name);
    *stamp = (PfsStamp){
        .device = makedev(info.stx_dev_major, info.stx_dev_minor),
        .inode = info.stx_ino,
        .birth =
            info.stx_mask & STATX_BTIME ? (uint64_t)info.stx_btime.tv_sec << 30 ^ info.stx_btime.tv_nsec : 0,
        .size = info.stx_size,
        .blocks = info.stx_blocks,
        .mtime = {info.stx_mtime.tv_sec, info.stx_mtime.tv_nsec},
        .ctime = {info.stx_ctime.tv_sec, info.stx_ctime.tv_nsec},
        .mode = info.stx_mode,
        .links = info.stx_nlink,
        .uid = info.stx_uid,
        .gid = info.stx_gid,
    };
    *mount_id = info.stx_mnt_id;
    return true;
}

bool
pfs_stamp_at(int folder, const char *name, PfsStamp *stamp, GError **error)
{
    uint64_t mount_id = 0;
    if (!examine(folder, name, 0, stamp, &mount_id, error))
        return false;
    pfs_device_meet(stamp->device, mount_id, folder, name);
    return true;
}

bool
pfs_stamp_subfolder(int folder, const char *name, PfsStamp *stamp, GError **error)
{
    uint64_t mount_id = 0;
    /* Until it is first asked, the root of a FUSE mount has no permissions. */
    return (examine(folder, name, AT_STATX_DONT_SYNC, stamp, &mount_id, nullptr) && S_ISDIR(stamp->mode) &&
            (stamp->mode & ALLPERMS) != 0) ||
           pfs_stamp_at(folder, name, stamp, error);
}

bool
pfs_stamp_same_file(const PfsStamp *a, const PfsStamp *b)
{
    return a->device == b->device && a->inode == b->inode && a->birth == b->birth &&
           (a->mode & S_IFMT) == (b->mode & S_IFMT);
}

bool
pfs_stamp_same_size_and_mtime(const PfsStamp *a, const PfsStamp *b)
{
    return a->size == b->size && pfs_same_time(a->mtime, b->mtime);
}

bool
pfs_stamp_same_state(const PfsStamp *a, const PfsStamp *b)
{
    return pfs_stamp_same_size_and_mtime(a, b) && pfs_same_time(a->ctime, b->ctime);
}

bool
pfs_stamp_same_version(const PfsStamp *a, const PfsStamp *b)
{
    return pfs_stamp_same_file(a, b) && pfs_stamp_same_state(a, b);
}

bool
pfs_stamp_may_succeed(const PfsStamp *now, const PfsStamp *before)
{
    return pfs_stamp_same_file(now, before) ||
           (!pfs_device_gives(now->device, PFS_GIVES_INODES) && pfs_stamp_same_state(now, before) &&
            now->mode == before->mode && now->uid == before->uid && now->gid == before->gid);
}

PfsKey
pfs_key_add_version(PfsKey key, const PfsStamp *stamp)
{
    return pfs_key_add_numbers(key, stamp->size, stamp->mtime.tv_sec, stamp->mtime.tv_nsec,
                               stamp->ctime.tv_sec, stamp->ctime.tv_nsec);
}

gint64
pfs_stamp_age(const PfsStamp *stamp)
{
    /* Any further from now, and the product could overflow. */
    gint64 seconds = CLAMP(stamp->ctime.tv_sec, 0, G_MAXINT64 / G_USEC_PER_SEC / 2);
    return g_get_real_time() - (seconds * G_USEC_PER_SEC + stamp->ctime.tv_nsec / 1000);
}

gint64
pfs_stamp_unsettled_for(const PfsStamp *stamp)
{
    gint64 tick = stamp->ctime.tv_nsec == 0 ? COARSE_TICK : FINE_TICK;
    gint64 age = pfs_stamp_age(stamp);
    if (age < -4 * G_TIME_SPAN_SECOND) /* the file's clock is not ours */
        return 0;
    return CLAMP(tick - age, 0, tick);
}

void
pfs_stamp_wait_until_settled(const PfsStamp *stamp)
{
    gint64 delay = pfs_stamp_unsettled_for(stamp);
    if (delay == 0)
        return;
    PFS_BLOCKED;
    g_usleep(delay);
}
