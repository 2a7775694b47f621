/* The kernel grants a read lease only on a file that no process has open or mapped for writing. */
#include "fs/tidy/guard.h"

#include "cache/origin/trust.h"

G_DEFINE_QUARK(pfs - left - alone, pfs_left_alone)

bool
pfs_guard_is_unchanged(const PfsStamp *then, const PfsStamp *now, PfsGuardFlags flags)
{
    /* Linking or moving another name of the file changes its ctime too. */
    bool ctime_tells = (flags & PFS_GUARD_MOVED) == 0 && then->links == 1;
    return pfs_stamp_same_file(then, now) && then->size == now->size &&
           pfs_same_time(then->mtime, now->mtime) && (!ctime_tells || pfs_same_time(then->ctime, now->ctime));
}

bool
pfs_guard_check(int fd, const PfsStamp *stamp, PfsGuardFlags flags, GError **error)
{
    if ((flags & PFS_GUARD_ASSUME_CLOSED) == 0 && fcntl(fd, F_GETLEASE) != F_RDLCK)
        return pfs_leave(error, PFS_LEFT_BUSY, "a process is opening it for writing");
    PfsStamp now;
    return pfs_stamp_at(fd, "", &now, error) &&
           (pfs_guard_is_unchanged(stamp, &now, flags) ||
            pfs_leave(error, PFS_LEFT_CHANGED, "it changed during the run"));
}

static bool
take_lease(int fd, GError **error)
{
    bool local = pfs_is_on_local_disk(fd);
    if (local && fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
        return true;
    if (local && errno == EAGAIN)
        return pfs_leave(error, PFS_LEFT_BUSY, "a process has it open for writing");
    return pfs_leave(error, PFS_LEFT_UNSAFE,
                     "%s cannot tell whether it is being written; if nothing is, add --assume-closed",
                     local && errno == EACCES ? "anyone but its owner or root" : "this file system");
}

static bool
explain_failed_open(const char *name, GError **error)
{
    if (errno == ENOENT)
        return pfs_leave(error, PFS_LEFT_GONE, "it was removed during the run");
    if (errno == ELOOP)
        return pfs_leave(error, PFS_LEFT_UNSAFE, "it is a symbolic link");
    if (errno == EWOULDBLOCK)
        return pfs_leave(error, PFS_LEFT_BUSY, "a process holds a lease on it");
    return pfs_fault(error, errno, "opening %s", name);
}

int
pfs_guard_open(int folder, const char *name, const PfsStamp *stamp, PfsGuardFlags flags, GError **error)
{
    g_auto(PfsFd) fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    bool guarded = (fd >= 0 || explain_failed_open(name, error)) &&
                   ((flags & PFS_GUARD_ASSUME_CLOSED) != 0 || take_lease(fd, error)) &&
                   pfs_guard_check(fd, stamp, flags, error);
    return guarded ? g_steal_fd(&fd) : -1;
}
