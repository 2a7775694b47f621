/* plainfs run SOURCE... -- COMMAND */
#include <signal.h>
#include <sys/wait.h>
#include <termios.h>

#include "fs/cli/command.h"
#include "fs/cli/log.h"
#include "fs/cli/mount.h"
#include "fs/cli/output.h"
#include "fs/launch/guest.h"
#include "fs/launch/inquiry.h"
#include "fs/launch/originals.h"
#include "fs/launch/pace.h"
#include "fs/launch/private_mount.h"
#include "fs/launch/wording.h"
#include "fs/view/sources.h"

constexpr GTimeSpan FIRST_QUIET_TIME = 3 * G_TIME_SPAN_SECOND;
constexpr int EXIT_BY_SIGNAL = 128;

static gboolean strict;

static const GOptionEntry flags[] = {
    {"strict", 0, 0, G_OPTION_ARG_NONE, &strict,
     "fail if the command names a compressed original, or meets a bad file", nullptr},
    G_OPTION_ENTRY_NULL,
};

typedef struct {
    const char *mount_point; /* nullptr if progress is not shown */
    PfsScanPace pace;
    gint64 quiet_until;
} Progress;

/* A pager or an editor has the terminal to itself. */
static bool
terminal_is_taken(void)
{
    struct termios modes;
    return tcgetattr(STDERR_FILENO, &modes) != 0 || (modes.c_lflag & ICANON) == 0;
}

/* The command writes to the same terminal, and would tear a bar. So these are whole lines, ever further
 * apart. */
static void
show_progress(void *data)
{
    Progress *self = data;
    g_autoptr(json_t) status =
        self->mount_point != nullptr ? pfs_inquire_briefly(self->mount_point) : nullptr;
    gint64 now = g_get_monotonic_time();
    pfs_pace_note(&self->pace, status, now);
    if (!pfs_pace_is_slow(&self->pace) || now < self->quiet_until || terminal_is_taken())
        return;
    g_autofree char *words = pfs_pace_describe(&self->pace);
    g_message("scanning %s", words);
    self->quiet_until = now + MAX(FIRST_QUIET_TIME, (now - self->pace.first_seen) / 2);
}

static void
report_class(const json_t *status, PfsVerdictClass grade, const char *top)
{
    const char *name = pfs_verdict_class_name(grade);
    const json_t *files = json_object_get(status, pfs_json_class_key(grade));
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        if (!json_is_true(json_object_get(file, "may_hide_rows")))
            continue;
        g_autofree char *path = pfs_json_get_name(file, "path");
        g_autofree char *kind = pfs_json_get_name(file, "kind");
        g_autofree char *reason = pfs_json_get_name(file, "reason");
        g_autofree char *absolute = g_build_filename(top, path, nullptr);
        g_autofree char *shown = pfs_short_path(absolute);
        g_warning("%s is %s: %s: %s", shown, name, kind, reason);
    }
    uint64_t count = pfs_json_class_count(status, grade);
    if (count > json_array_size(files))
        g_warning("%" G_GUINT64_FORMAT " more files are %s", count - json_array_size(files), name);
}

static bool
serve(const PfsMountOptions *options, void *data, GError **error)
{
    PfsArguments *arguments = data;
    return pfs_mount_sources(&arguments->settings, (const char *const *)arguments->paths, options, error);
}

static bool
check_arguments(const PfsArguments *arguments, const char *mount_point, const char *top, GError **error)
{
    g_autofree char *complaint =
        pfs_originals_describe(arguments->command, mount_point, top, &arguments->settings.view);
    if (complaint == nullptr)
        return true;
    if (strict)
        g_set_error(error, PFS_FAULT, EINVAL, "nothing was run, because of --strict: %s", complaint);
    else
        g_warning("%s", complaint);
    return !strict;
}

/* Sets *complete to whether every file that was met had all its rows. */
static bool
run_mounted(PfsArguments *arguments, int *wait_status, bool *complete, GError **error)
{
    PfsSettings *settings = &arguments->settings;
    const char *const *given = (const char *const *)arguments->paths;
    g_auto(PfsSources) sources = {};
    if (!pfs_sources_locate(&sources, given, settings->view.allow_other, error) ||
        !pfs_mount_prepare(settings, given, &sources, error))
        return false;
    settings->mount.detached = pfs_log_to_nowhere;
    g_auto(PfsPrivateMount) mount = {};
    if (!pfs_private_mount_start(&mount, settings->mount, serve, arguments, error) ||
        !check_arguments(arguments, mount.point, sources.top, error))
        return false;

    /* Under prescan, a scan is no sign that anyone waits. */
    Progress progress = {.mount_point =
                             pfs_progress_is_shown() && !settings->mount.prescan ? mount.point : nullptr};
    bool ran = pfs_guest_run(arguments->command, mount.point, show_progress, &progress, wait_status, error);
    pfs_pace_clear(&progress.pace);
    g_autoptr(json_t) status = ran ? pfs_inquire_briefly(mount.point) : nullptr;
    if (json_object_get(status, "next") != nullptr) {
        json_decref(status);
        status = pfs_inquire(mount.point, nullptr);
    }
    if (ran && status == nullptr)
        g_set_error_literal(error, PFS_FAULT, ENOTCONN,
                            "the mount ended before the command did, so its result may be incomplete");
    for (PfsVerdictClass grade = PFS_CLASS_DAMAGED; grade > PFS_CLASS_SOUND; grade--)
        report_class(status, grade, sources.top);
    *complete = !pfs_status_may_hide_rows(status);
    return status != nullptr;
}

static PfsExit
run(PfsArguments *arguments, GError **error)
{
    int wait_status;
    bool complete;
    if (!run_mounted(arguments, &wait_status, &complete, error))
        return PFS_EXIT_FAILURE;
    /* A shell leaves a loop only if its child has died of the Ctrl-C. */
    if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGINT)
        raise(SIGINT);
    int status = WIFSIGNALED(wait_status) ? EXIT_BY_SIGNAL + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
    return strict && !complete ? MAX(status, PFS_EXIT_FAILURE) : status;
}

const PfsCommand pfs_command_run = {
    .name = "run",
    .operand = "SOURCE... -- COMMAND",
    .operands = PFS_OPERANDS_AND_COMMAND,
    .purpose = "mount, run the command inside the mount, and unmount",
    .examples =
        "  plainfs run logs -- grep -r ERROR .\n"
        "  plainfs run backup.tar.gz -- cp {}/etc/fstab .    {} is the mount, and the command runs here\n",
    .exit_statuses = "  that of the command, or 128 plus the signal that ended it\n"
                     "  2    plainfs failed, or --strict found an original or a file that may lack data\n"
                     "  126  the command could not be started\n"
                     "  127  the command was not found\n",
    .flags = flags,
    .takes_options = true,
    .lacks_json = true,
    .run = run};
