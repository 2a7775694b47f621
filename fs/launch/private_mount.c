#include "fs/launch/private_mount.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "fs/launch/mount_table.h"
#include "fs/view/sources.h"

/* The child writes one message to its parent: this, or why it could not mount. */
#define MOUNTED "\n"

typedef struct {
    int report;
    void (*detached)(void);
} Child;

static void
tell_parent(Child *child, const char *message)
{
    /* If the parent has gone, a signal is on its way. */
    pfs_ignore(write(child->report, message, MIN(strlen(message), PIPE_BUF - 1)));
    close(g_steal_fd(&child->report));
}

static void
block_termination(int how)
{
    sigset_t termination;
    sigemptyset(&termination);
    sigaddset(&termination, SIGTERM);
    sigprocmask(how, &termination, nullptr);
}

static void
on_mounted(void *data)
{
    Child *child = data;
    child->detached();
    /* The other end of a pipe must see it close when the command ends. */
    g_auto(PfsFd) null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDOUT_FILENO; fd++)
        dup2(null, fd);
    tell_parent(child, MOUNTED);
    block_termination(SIG_UNBLOCK);
}

[[noreturn]] static void
be_daemon(pid_t parent, int report, PfsMountOptions *options, PfsServeFunction serve, void *data)
{
    /* Ctrl-C is for the command, which may still need its files. SIGTERM waits until it would unmount. */
    setsid();
    block_termination(SIG_BLOCK);
    signal(SIGTERM, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    Child child = {report, options->detached};
    options->mounted = on_mounted;
    options->mounted_data = &child;
    GError *error = nullptr;
    bool served = getppid() == parent && serve(options, data, &error);
    if (error != nullptr && child.report >= 0)
        tell_parent(&child, error->message);
    g_clear_error(&error);
    rmdir(options->mount_point);
    exit(served ? EXIT_SUCCESS : EXIT_FAILURE);
}

bool
pfs_private_mount_start(PfsPrivateMount *self, PfsMountOptions options, PfsServeFunction serve, void *data,
                        GError **error)
{
    *self = (PfsPrivateMount){};
    g_autofree char *made = g_dir_make_tmp("plainfs-XXXXXX", error);
    self->point = made != nullptr ? pfs_real_path(made, error) : nullptr;
    int ends[2];
    if (self->point == nullptr)
        return false;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return pfs_fault(error, errno, "making a pipe");
    options.mount_point = self->point;
    options.foreground = options.remove_point = true;
    pid_t parent = getpid();
    self->daemon = fork();
    if (self->daemon == 0)
        be_daemon(parent, ends[1], &options, serve, data);
    int code = errno;
    close(ends[1]);
    char message[PIPE_BUF] = "";
    ssize_t size = TEMP_FAILURE_RETRY(read(ends[0], message, sizeof message - 1));
    close(ends[0]);
    if (self->daemon < 0)
        return pfs_fault(error, code, "starting the daemon");
    if (strcmp(message, MOUNTED) == 0)
        return true;
    g_set_error_literal(error, PFS_FAULT, EIO, size > 0 ? message : "the daemon ended before it had mounted");
    return false;
}

void
pfs_private_mount_clear(PfsPrivateMount *self)
{
    if (self->daemon > 0) {
        kill(self->daemon, SIGTERM);
        TEMP_FAILURE_RETRY(waitpid(self->daemon, nullptr, 0));
    }
    /* A daemon that was killed has left its mount in place. */
    g_autoptr(GError) error = nullptr;
    if (self->point != nullptr && rmdir(self->point) != 0 && errno == EBUSY) {
        if (pfs_unmount(self->point, true, &error))
            rmdir(self->point);
        else
            g_warning("%s", error->message);
    }
    g_free(self->point);
}
