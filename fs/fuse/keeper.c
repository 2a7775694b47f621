#include "fs/fuse/keeper.h"

#include <poll.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

constexpr int UNMOUNT = SIGUSR1;
constexpr int DAEMON_DIED = SIGUSR2;

dev_t
pfs_device_at(int folder, const char *path)
{
    struct statx info;
    return statx(folder, path, AT_STATX_DONT_SYNC | AT_EMPTY_PATH, 0, &info) == 0
               ? makedev(info.stx_dev_major, info.stx_dev_minor)
               : 0;
}

bool
pfs_connection_has_ended(struct fuse_session *fuse)
{
    struct pollfd connection = {.fd = fuse_session_fd(fuse)};
    return poll(&connection, 1, 0) == 1;
}

static void
end_connection(struct fuse_session *fuse, const char *mount_point, dev_t device, bool unmount)
{
    if (pfs_connection_has_ended(fuse)) /* its number may be another mount's by now */
        return;
    g_autofree char *path =
        g_strdup_printf("/sys/fs/fuse/connections/%u/abort", major(device) << 20 | minor(device));
    g_auto(PfsFd) control = open(path, O_WRONLY | O_CLOEXEC);
    /* Root can also abort by a forced unmount, which this descriptor keeps from detaching anything. */
    g_auto(PfsFd) root = open(mount_point, O_PATH | O_CLOEXEC);
    bool in_place = root >= 0 && pfs_device_at(root, "") == device;
    if (in_place && umount2(mount_point, MNT_FORCE | (unmount ? MNT_DETACH : 0)) != 0 && unmount)
        fuse_session_unmount(fuse);
    if (control >= 0 && write(control, "1", 1) != 1)
        g_warning("cannot abort the FUSE connection: %s", g_strerror(errno));
}

pid_t
pfs_keeper_start(struct fuse_session *fuse, const PfsMountOptions *options, dev_t device, GError **error)
{
    pid_t daemon = getpid();
    sigset_t all;
    sigset_t usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    pid_t keeper = fork();
    if (keeper < 0)
        pfs_set_fault(error, errno, "starting a process");
    if (keeper != 0) {
        pthread_sigmask(SIG_SETMASK, &usual, nullptr);
        return keeper;
    }

    /* Its own name and process group spare it from a kill that is meant for the daemon. */
    prctl(PR_SET_NAME, "fuse-keeper");
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, DAEMON_DIED);
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, UNMOUNT);
    sigaddset(&awaited, DAEMON_DIED);
    int received = DAEMON_DIED;
    if (getppid() == daemon)
        sigwait(&awaited, &received);
    end_connection(fuse, options->mount_point, device, received == UNMOUNT);
    if (options->remove_point) /* this fails, as it should, while anything is mounted or stored there */
        rmdir(options->mount_point);
    _exit(0);
}

void
pfs_keeper_finish(pid_t keeper)
{
    kill(keeper, UNMOUNT);
    TEMP_FAILURE_RETRY(waitpid(keeper, nullptr, 0));
}
