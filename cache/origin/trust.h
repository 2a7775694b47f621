/* Says what each kind of file system can be trusted for, such as inode numbers that identify a file. A file
 * system *gives* such a guarantee or does not. One of an unknown kind, which includes every FUSE file system,
 * gives none. This also takes read leases, which tell whether a file is being written. */
#pragma once
#include <stdint.h>

#include "cache/work/scheduler.h"

typedef enum {
    /* It answers quickly, and only this kernel changes it. Elsewhere, each call may be a network request. */
    PFS_GIVES_LOCAL = 1 << 0,
    /* The device and inode number name one file for as long as it exists, and a file that replaces it has
     * another. Elsewhere they may be shared, kept by a replacement, or changed on an untouched file. */
    PFS_GIVES_INODES = 1 << 1,
    /* Every write changes the ctime, and nobody can set it back. */
    PFS_GIVES_CTIME = 1 << 2,
    /* A folder's times show at once that a name in it has come or gone. */
    PFS_GIVES_FOLDER_TIMES = 1 << 3,
    /* A read lease is granted only if nobody is writing the file. FUSE grants one without asking its server,
     * and NFS knows nothing of other hosts. */
    PFS_GIVES_LEASES = 1 << 4,
    /* Reading out of order costs no more requests than reading in order. */
    PFS_GIVES_JUMPS = 1 << 5,
} PfsGift;

/* Whether the file system with this device number, which comes from a PfsStamp, gives that. It makes no
 * system call. For a PfsFile, pass file->stamp.device. */
bool pfs_device_gives(uint64_t device, PfsGift gift);

PfsCore pfs_core_leave_if_remote(uint64_t device);

/* As PFS_BLOCKED, unless the device is local. So the requests in flight are not limited by the cores. */
#define PFS_WAITING_FOR(device)                                                                              \
    PfsCore G_PASTE(core_, __LINE__) __attribute__((cleanup(pfs_core_restore), unused)) =                    \
        pfs_core_leave_if_remote(device)

/* Decides what a device gives, unless it has been met in this mount before. pfs_stamp_at() calls it with the
 * place that it has just examined. */
void pfs_device_meet(uint64_t device, uint64_t mount_id, int folder, const char *name);

/* Whether the open file lies where PFS_GIVES_LEASES holds. */
bool pfs_is_on_local_disk(int fd);

typedef enum {
    PFS_LEASE_TAKEN,
    PFS_LEASE_WRITTEN,    /* a process has the file open or mapped for writing */
    PFS_LEASE_NOT_OWNER,  /* only the file's owner and root may ask */
    PFS_LEASE_MEANINGLESS /* on this file system */
} PfsLease;

/* Asks for a read lease on a file that is open for reading. Until it is given up or the descriptor is closed,
 * whoever opens the file for writing waits. That sends us a signal which is ignored by default. */
PfsLease pfs_lease_take(int fd);

/* Whether the errno of a call about xattrs says that this file system has none. rclone says so with EIO. From
 * any other, that is a failure, which must not pass for a file without an ACL. */
bool pfs_device_lacks_xattrs(uint64_t device, int code);
