#include "fs/launch/guest.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fs/launch/wording.h"

#define PLACEHOLDER "{}"
constexpr int EXIT_NOT_RUNNABLE = 126;
constexpr int EXIT_NOT_FOUND = 127;

/* After -exec and its like, find has its own use for "{}". */
static bool
begins_action_of_find(const char *program, const char *word)
{
    g_autofree char *name = g_path_get_basename(program);
    return strcmp(name, "find") == 0 &&
           g_strv_contains((const char *[]){"-exec", "-execdir", "-ok", "-okdir", nullptr}, word);
}

char **
pfs_guest_expand(const char *const *command, const char *mount_point, bool *inside)
{
    char **words = g_strdupv((char **)command);
    bool ours = true;
    *inside = true;
    for (size_t i = 0, count = g_strv_length(words); i < count; i++) {
        GString *word = g_string_new(command[i]);
        g_free(words[i]);
        ours &= !begins_action_of_find(command[0], command[i]);
        *inside &= !ours || g_string_replace(word, PLACEHOLDER, mount_point, 0) == 0;
        words[i] = g_string_free(word, false);
    }
    return words;
}

static void
explain_failure(const char *const *command, int code)
{
    if ((code != ENOENT && code != ENOTDIR) || strpbrk(command[0], " \t\n|&;<>$*=") == nullptr) {
        g_warning("cannot run %s: %s", command[0], g_strerror(code));
        return;
    }
    g_autofree char *line = g_strjoinv(" ", (char **)command);
    g_autofree char *word = pfs_shell_word(line);
    g_warning("cannot run %s: there is no such program; if it is a line for a shell, write: -- sh -c %s",
              command[0], word);
}

[[noreturn]] static void
become(const char *const *command, const char *mount_point, const sigset_t *mask)
{
    /* These are ignored for plainfs's own sake. */
    signal(SIGIO, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    sigprocmask(SIG_SETMASK, mask, nullptr);
    bool inside;
    char **words = pfs_guest_expand(command, mount_point, &inside);
    /* "./report.sh" means the file that the user sees while typing, if there is one. */
    bool is_here = strchr(command[0], '/') != nullptr && access(words[0], F_OK) == 0;
    const char *program = is_here ? g_canonicalize_filename(words[0], nullptr) : words[0];
    if (inside && (chdir(mount_point) != 0 || !g_setenv("PWD", mount_point, true))) {
        g_warning("cannot enter the mount: %s", g_strerror(errno));
        _exit(EXIT_NOT_RUNNABLE);
    }
    execvp(program, words);
    int code = errno;
    explain_failure(command, code);
    _exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE);
}

/* The terminal sends Ctrl-C to the command too. */
static bool
is_to_be_passed_on(const siginfo_t *received)
{
    bool typed = received->si_code == SI_KERNEL && received->si_signo != SIGHUP;
    return received->si_signo != SIGCHLD && !typed;
}

bool
pfs_guest_run(const char *const *command, const char *mount_point, void (*tick)(void *data), void *data,
              int *wait_status, GError **error)
{
    static const int signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t awaited;
    sigset_t usual;
    sigemptyset(&awaited);
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaddset(&awaited, signals[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, &usual);
    pid_t child = fork();
    if (child == 0)
        become(command, mount_point, &usual);
    pid_t ended = child;
    while (child > 0 && (ended = waitpid(child, wait_status, WNOHANG)) == 0) {
        siginfo_t received;
        if (sigtimedwait(&awaited, &received, &(struct timespec){.tv_sec = 1}) < 0)
            tick(data);
        else if (is_to_be_passed_on(&received))
            kill(child, received.si_signo);
    }
    int code = errno;
    sigprocmask(SIG_SETMASK, &usual, nullptr);
    return ended > 0 || pfs_fault(error, code, "running %s", command[0]);
}
