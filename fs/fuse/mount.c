#include "fs/fuse/mount.h"

#include <linux/fuse.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/uio.h>

#include "fs/fuse/calls.h"
#include "fs/fuse/keeper.h"
#include "fs/fuse/notices.h"
#include "fs/fuse/opening.h"
#include "fs/fuse/sandbox.h"
#include "fs/fuse/shedding.h"

/* Every waiting caller has a thread, and beyond this many they queue. */
constexpr int MAX_THREADS = 8192;

typedef struct fuse_session FuseSession;
typedef struct fuse_loop_config FuseLoopConfig;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FuseSession, fuse_session_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FuseLoopConfig, fuse_loop_cfg_destroy)

typedef struct {
    PfsSession session;
    _Atomic pid_t keeper;
    _Atomic bool greeted; /* the kernel has had its INIT reply */
} Mount;

static ssize_t
read_request(int fd, void *buffer, size_t size, [[maybe_unused]] void *mount)
{
    return read(fd, buffer, size);
}

/* Before 3.17, libfuse forgets to ask for parallel lookups, and one slow scan would block its whole folder.
 * The first thing written is the INIT reply, so the flag is added here. */
static ssize_t
write_reply(int fd, struct iovec *parts, int count, void *data)
{
    Mount *self = data;
    if (!self->greeted && count == 2 && parts[1].iov_len >= FUSE_COMPAT_22_INIT_OUT_SIZE) {
        ((struct fuse_init_out *)parts[1].iov_base)->flags |= FUSE_PARALLEL_DIROPS;
        self->greeted = true;
    }
    return writev(fd, parts, count);
}

static G_GNUC_PRINTF(2, 0) void log_for_libfuse(enum fuse_log_level level, const char *format,
                                                va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    g_log(nullptr, level <= FUSE_LOG_WARNING ? G_LOG_LEVEL_WARNING : G_LOG_LEVEL_MESSAGE, "%s",
          g_strchomp(message));
}

static void
log_nothing([[maybe_unused]] enum fuse_log_level level, [[maybe_unused]] const char *format,
            [[maybe_unused]] va_list arguments)
{
}

/* Frees the list of options. */
static FuseSession *
session_with(char *list, fuse_log_func_t log, Mount *mount)
{
    struct fuse_args arguments = FUSE_ARGS_INIT(3, ((char *[]){"plainfs", "-o", list, nullptr}));
    fuse_set_log_func(log);
    FuseSession *fuse = fuse_session_new(&arguments, &pfs_operations, sizeof pfs_operations, mount);
    fuse_opt_free_args(&arguments);
    free(list);
    return fuse;
}

bool
pfs_mount_accepts(const char *option)
{
    char *list = nullptr;
    fuse_opt_add_opt_escaped(&list, option);
    g_autoptr(FuseSession) fuse = session_with(list, log_nothing, nullptr);
    return fuse != nullptr;
}

static FuseSession *
create_session(Mount *self, GError **error)
{
    const PfsMountOptions *options = self->session.options;
    g_autofree char *name = g_strconcat("fsname=", options->source, nullptr);
    char *list = nullptr;
    fuse_opt_add_opt_escaped(&list, name);
    fuse_opt_add_opt(&list, "subtype=plainfs");
    for (char **option = options->fuse_options; *option != nullptr; option++)
        fuse_opt_add_opt_escaped(&list, *option);
    fuse_opt_add_opt(&list, options->allow_other ? "ro,nosuid,nodev,default_permissions" : "ro,nosuid,nodev");

    FuseSession *fuse = session_with(list, log_for_libfuse, self);
    if (fuse == nullptr)
        g_set_error_literal(error, PFS_FAULT, EINVAL, "a mount option is wrong; plainfs --help lists them");
    return fuse;
}

static bool
attach(Mount *self, GError **error)
{
    static const struct fuse_custom_io io = {.read = read_request, .writev = write_reply};
    FuseSession *fuse = self->session.fuse;
    const char *mount_point = self->session.options->mount_point;
    if (fuse_session_mount(fuse, mount_point) == 0) {
        fuse_session_custom_io(fuse, &io, fuse_session_fd(fuse));
        return true;
    }
    g_autofree char *helper = g_find_program_in_path("fusermount3");
    const char *advice = "you need to own the mount point or be root, and allow_other needs user_allow_other "
                         "in /etc/fuse.conf";
    if (access("/dev/fuse", R_OK | W_OK) != 0)
        advice = "FUSE is not available: run 'modprobe fuse' as root, or give the container /dev/fuse and "
                 "SYS_ADMIN";
    else if (helper == nullptr)
        advice = "fusermount3 is missing: install the fuse3 package";
    g_set_error(error, PFS_FAULT, EIO, "cannot mount on %s: %s", mount_point, advice);
    return false;
}

static void
announce(const PfsMountOptions *options)
{
    if (options->mounted != nullptr)
        options->mounted(options->mounted_data);
}

/* Only the child returns. The parent exits as soon as the mount answers, or fails to. */
static bool
daemonize(Mount *self, GError **error)
{
    const PfsMountOptions *options = self->session.options;
    pid_t child = fork();
    if (child < 0)
        return pfs_fault(error, errno, "starting the daemon");
    if (child > 0) {
        close(fuse_session_fd(self->session.fuse));
        struct statx info;
        if (statx(AT_FDCWD, options->mount_point, AT_STATX_FORCE_SYNC, STATX_MODE, &info) == 0) {
            announce(options);
            _exit(0);
        }
        g_warning("the mount on %s does not answer: %s", options->mount_point, g_strerror(errno));
        _exit(2);
    }
    setsid();
    options->detached();
    g_auto(PfsFd) null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    return true;
}

/* Frees the threads that libfuse is waiting for: those in a scan, and those blocked in the kernel. */
static void
shut_down(void *data)
{
    Mount *self = data;
    pfs_scheduler_cancel(self->session.cache->scheduler);
    pid_t keeper = atomic_exchange(&self->keeper, 0);
    if (keeper > 0)
        pfs_keeper_finish(keeper);
}

static bool
serve(Mount *self, GError **error)
{
    PfsSession *session = &self->session;
    pfs_cache_start(session->cache);
    pfs_cache_warm_up(session->cache);
    session->calls = pfs_calls_new();
    session->handles = pfs_handles_new();
    session->listed = pfs_listed_new();
    session->siblings = pfs_siblings_new();
    session->shedding = pfs_shedding_new(session);
    session->notices = pfs_notices_new(session, shut_down, self);
    if (session->options->prescan)
        session->prescan = pfs_survey_start(session->view, &(PfsSurveyor){.effort = PFS_EFFORT_BACKGROUND});

    g_autoptr(FuseLoopConfig) config = fuse_loop_cfg_create();
    fuse_loop_cfg_set_max_threads(config, MAX_THREADS);
    fuse_loop_cfg_set_idle_threads(config, 2 * session->cache->options.decode.threads + 12);
    int status = fuse_session_loop_mt(session->fuse, config);

    shut_down(self);
    g_clear_pointer(&session->prescan, pfs_survey_free);
    pfs_cache_stop(session->cache);
    pfs_notices_free(session->notices);
    pfs_shedding_free(session->shedding);
    pfs_siblings_free(session->siblings);
    pfs_listed_free(session->listed);
    pfs_handles_free(session->handles);
    pfs_calls_free(session->calls);
    return status >= 0 || pfs_fault(error, -status, "serving the mount");
}

bool
pfs_mount(const PfsMountOptions *options, PfsView *view, PfsCache *cache, GError **error)
{
    Mount self = {
        .session = {.options = options, .view = view, .cache = cache, .generation = g_random_int() | 1}};
    g_autoptr(FuseSession) fuse = self.session.fuse = create_session(&self, error);
    if (fuse == nullptr || !attach(&self, error))
        return false;
    /* Not later: until we return, an automounter keeps other process groups waiting at the mount point. */
    dev_t device = pfs_device_at(AT_FDCWD, options->mount_point);
    if ((options->foreground || daemonize(&self, error)) &&
        (chdir("/") == 0 || pfs_fault(error, errno, "leaving the working folder")))
        self.keeper = pfs_keeper_start(fuse, options, device, error);
    if (self.keeper <= 0) {
        fuse_session_unmount(fuse);
        return false;
    }
    fuse_set_signal_handlers(fuse);
    if (options->foreground)
        announce(options);
    pfs_sandbox_enter(cache);
    bool served = serve(&self, error);
    /* A service manager unmounts and then terminates, which must not cost the indexes still queued. */
    signal(SIGTERM, SIG_IGN);
    fuse_remove_signal_handlers(fuse);
    if (pfs_connection_has_ended(fuse)) /* then this only frees memory, which the sandbox allows */
        fuse_session_unmount(fuse);
    return served;
}
