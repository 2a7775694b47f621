#include "fs/launch/password.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>

#include "fs/fuse/sandbox.h"
#include "fs/tree/names.h"
#include "fs/view/survey.h"

constexpr int ATTEMPTS = 3;
/* A missing or wrong password shows in the first bytes, so a trial stops after this much, or this long. */
constexpr int TRIAL_BYTES = 4 << 20;
constexpr GTimeSpan TRIAL_TIME = 2 * G_TIME_SPAN_SECOND;
constexpr GTimeSpan TRIAL_POLL = 5 * G_TIME_SPAN_MILLISECOND;
/* Each trial takes a process, and archives that belong together share their password. */
constexpr int MAX_TRIED = 4;
constexpr int EXIT_LOCKED = 3;

static bool
can_be_encrypted(const char *path)
{
    uint8_t head[PFS_HEAD_SIZE];
    g_auto(PfsFd) fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd >= 0 ? pread(fd, head, sizeof head, 0) : 0;
    const PfsFormat *format = size > 0 ? pfs_format_by_head(head, size) : nullptr;
    /* The last piece of a split zip and a self-extractor begin with other bytes. */
    PfsSuffix suffix;
    if (format == nullptr && pfs_format_by_suffix(path, strlen(path), &suffix))
        format = suffix.format;
    return format == &pfs_format_zip || format == &pfs_format_7z;
}

static void
leave_if_locked([[maybe_unused]] void *data, const PfsSurveyed *surveyed)
{
    if (pfs_entry_verdict(surveyed->entry).kind == PFS_UNREADABLE_ENCRYPTED)
        _exit(EXIT_LOCKED);
}

static void
drop_message([[maybe_unused]] const char *domain, [[maybe_unused]] GLogLevelFlags level,
             [[maybe_unused]] const char *message, [[maybe_unused]] void *data)
{
}

/* Whatever else is wrong with the archive is for the mount to report. */
[[noreturn]] static void
try_reading(const char *path, PfsViewOptions view_options, PfsCacheOptions options)
{
    g_log_set_default_handler(drop_message, nullptr);
    view_options.flat = view_options.merge = view_options.hide_empty = view_options.lazy = false;
    options.index = options.shared_index = nullptr;
    options.spill = 0;
    options.verdicts_only = true;
    PfsCache *cache = pfs_cache_new(&options, nullptr);
    PfsView *view = cache != nullptr ? pfs_view_new((const char *[]){path, nullptr}, nullptr, &view_options,
                                                    cache, nullptr)
                                     : nullptr;
    if (view == nullptr)
        _exit(0);
    pfs_sandbox_enter(cache);
    pfs_cache_start(cache);
    PfsSurvey *survey =
        pfs_survey_start(view, &(PfsSurveyor){.effort = PFS_EFFORT_WAIT, .visit = leave_if_locked});
    gint64 deadline = g_get_monotonic_time() + TRIAL_TIME;
    while (!pfs_survey_wait(survey, TRIAL_POLL).finished && cache->decoded_bytes < TRIAL_BYTES &&
           g_get_monotonic_time() < deadline)
        continue;
    _exit(0);
}

/* A child does the reading, because that takes threads and parses untrusted bytes. */
static bool
is_locked(const char *path, const PfsViewOptions *view, PfsCacheOptions cache, const char *password)
{
    cache.decode.password = password;
    pid_t child = fork();
    if (child == 0)
        try_reading(path, *view, cache);
    int status;
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && WIFEXITED(status) &&
           WEXITSTATUS(status) == EXIT_LOCKED;
}

/* Ctrl-C ends the process as usual, but only once the terminal echoes again. */
static char *
ask_on_terminal(const char *question, GError **error)
{
    struct termios usual;
    if (tcgetattr(STDIN_FILENO, &usual) != 0) {
        pfs_set_fault(error, errno, "asking for the password");
        return nullptr;
    }
    struct termios hidden = usual;
    hidden.c_lflag &= ~(tcflag_t)ECHO;
    sigset_t endings, before;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGQUIT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, &before);
    g_auto(PfsFd) pending = signalfd(-1, &endings, SFD_CLOEXEC);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &hidden);
    fprintf(stderr, "%s ", question);
    struct pollfd events[] = {{.fd = STDIN_FILENO, .events = POLLIN}, {.fd = pending, .events = POLLIN}};
    bool typed = TEMP_FAILURE_RETRY(poll(events, G_N_ELEMENTS(events), -1)) > 0 && events[1].revents == 0;
    char line[PATH_MAX];
    ssize_t size = typed ? read(STDIN_FILENO, line, sizeof line) : 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &usual);
    fputc('\n', stderr);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    return g_strndup(line, MAX(size, 0));
}

static char *
ask_in_window(const char *command, const char *question, GError **error)
{
    g_autofree char *word = g_shell_quote(question);
    g_autofree char *line = g_strjoin(" ", command, word, nullptr);
    g_autofree char *answer = nullptr;
    int status;
    if (!g_spawn_command_line_sync(line, &answer, nullptr, &status, error))
        return nullptr;
    if (status == 0)
        return g_steal_pointer(&answer);
    g_set_error_literal(error, PFS_FAULT, ECANCELED, "no password was given, so nothing was mounted");
    return nullptr;
}

static bool
unlock(const char *path, const PfsViewOptions *view, const PfsCacheOptions *cache, char **password,
       GError **error)
{
    const char *command = g_getenv(PFS_ASKPASS_VARIABLE);
    g_autofree char *base = g_path_get_basename(path);
    g_autofree char *name = pfs_name_printable(base);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        g_autofree char *question =
            g_strdup_printf("%sPassword for %s:", attempt > 0 ? "That was wrong. " : "", name);
        g_autofree char *answer =
            command != nullptr ? ask_in_window(command, question, error) : ask_on_terminal(question, error);
        if (answer == nullptr)
            return false;
        answer[strcspn(answer, "\r\n")] = '\0';
        if (*answer == '\0')
            return true;
        if (!is_locked(path, view, *cache, answer)) {
            *password = g_steal_pointer(&answer);
            return true;
        }
    }
    g_set_error(error, PFS_FAULT, EKEYREJECTED,
                "the password for %s is wrong; give an empty one to see what needs none", base);
    return false;
}

bool
pfs_password_ask(const char *const *sources, const PfsViewOptions *view, const PfsCacheOptions *cache,
                 char **password, GError **error)
{
    /* A job in the background would be stopped for asking. */
    pid_t in_front = tcgetpgrp(STDIN_FILENO);
    bool on_terminal =
        isatty(STDIN_FILENO) && isatty(STDERR_FILENO) && (in_front < 0 || in_front == getpgrp());
    if (!on_terminal && g_getenv(PFS_ASKPASS_VARIABLE) == nullptr)
        return true;
    for (unsigned tried = 0; *sources != nullptr && tried < MAX_TRIED; sources++) {
        if (!can_be_encrypted(*sources))
            continue;
        tried++;
        if (is_locked(*sources, view, *cache, nullptr))
            return unlock(*sources, view, cache, password, error);
    }
    return true;
}
