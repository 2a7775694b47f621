/* plainfs unmount PATH */
#include <poll.h>
#include <sys/syscall.h>

#include "fs/cli/command.h"
#include "fs/cli/output.h"
#include "fs/launch/inquiry.h"
#include "fs/launch/mount_table.h"
#include "fs/launch/wording.h"

/* A copy of the mount in another mount namespace keeps the daemon alive, so the wait for it has an end. */
constexpr GTimeSpan PATIENCE = 5 * G_TIME_SPAN_SECOND;

static gboolean detach;

static const GOptionEntry flags[] = {
    {"detach", 0, 0, G_OPTION_ARG_NONE, &detach, "unmount although it is in use; open files stay readable",
     nullptr},
    G_OPTION_ENTRY_NULL,
};

/* A descriptor that becomes readable when the daemon has ended, or -1. */
static int
watch_daemon(const char *mount_point)
{
    g_autoptr(json_t) status = pfs_inquire_briefly(mount_point);
    return status != nullptr ? (int)syscall(SYS_pidfd_open, (pid_t)pfs_json_count(status, "pid"), 0) : -1;
}

/* The daemon stores its last indexes, and removes a mount point that it has made. */
static void
await_daemon(int daemon)
{
    gint64 deadline = g_get_monotonic_time() + PATIENCE;
    struct pollfd end = {.fd = daemon, .events = POLLIN};
    while (poll(&end, 1, PFS_PROGRESS_INTERVAL / G_TIME_SPAN_MILLISECOND) == 0 &&
           g_get_monotonic_time() < deadline)
        pfs_progress_show(-1, "storing indexes");
    pfs_progress_hide();
}

static PfsExit
run(PfsArguments *arguments, GError **error)
{
    g_autoptr(GPtrArray) table = pfs_mount_table_read();
    const PfsMounted *mounted = pfs_mount_table_find(table, arguments->path);
    if (mounted == nullptr &&
        (mounted = pfs_mount_table_find_source(table, arguments->path, error)) == nullptr)
        return PFS_EXIT_FAILURE;
    g_auto(PfsFd) daemon = detach ? -1 : watch_daemon(mounted->point);
    g_autofree char *path = pfs_short_path(mounted->point);
    g_autofree char *word = pfs_shell_word(path);
    g_autoptr(GError) cause = nullptr;
    if (pfs_unmount(mounted->point, detach, &cause)) {
        if (daemon >= 0)
            await_daemon(daemon);
        return PFS_EXIT_OK;
    }
    if (g_error_matches(cause, PFS_FAULT, EBUSY))
        g_set_error(error, PFS_FAULT, EBUSY,
                    "%s is in use; leave it and close its files, or run: plainfs unmount --detach %s", path,
                    word);
    else
        pfs_pass_on(error, &cause);
    return PFS_EXIT_FAILURE;
}

const PfsCommand pfs_command_unmount = {.name = "unmount",
                                        .operand = "PATH",
                                        .purpose = "end the mount that holds PATH, or that shows it",
                                        .examples = "  plainfs unmount mnt\n"
                                                    "  plainfs unmount photos.zip\n",
                                        .exit_statuses = "  0  the mount has ended\n"
                                                         "  2  it is in use, or there is no such mount\n",
                                        .flags = flags,
                                        .lacks_json = true,
                                        .run = run};
