/* The locale is never set: libarchive would then alter names, and the view must not depend on it. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>

#include "fs/cli/command.h"
#include "fs/cli/log.h"
#include "fs/cli/output.h"
#include "fs/launch/wording.h"

constexpr size_t THREAD_STACK = 1 << 20;

static const PfsCommand *const commands[] = {&pfs_command_run,   &pfs_command_unmount, &pfs_command_status,
                                             &pfs_command_index, &pfs_command_check,   &pfs_command_compact,
                                             &pfs_command_cache};

char *
pfs_usage(void)
{
    GString *usage =
        g_string_new("plainfs shows compressed files and archives as plain files and folders.\n\nUsage:\n"
                     "  plainfs SOURCE MOUNTPOINT         mount a folder or a file; SOURCE may be repeated\n"
                     "  plainfs SOURCE                    mount it on a new folder, which goes at unmount\n");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        g_autofree char *form = g_strjoin(" ", commands[i]->name, commands[i]->operand, nullptr);
        g_string_append_printf(usage, "  plainfs %-26s%s\n", form, commands[i]->purpose);
    }
    g_string_append(usage, "\nExamples:\n"
                           "  plainfs run logs -- grep -r ERROR .     search logs, compressed or not\n"
                           "  plainfs photos.zip                      show an archive as the folder photos\n"
                           "  plainfs -o lazy ~/Downloads mnt         look around without waiting\n"
                           "  plainfs -o union takeout-*.zip mnt      show many archives as one tree\n"
                           "\nFlags:\n"
                           "  -f, --foreground            stay in the foreground, and log to stderr\n"
                           "  -o, --options OPTION,...    those below, and the usual FUSE and mount options\n"
                           "  -h, --help                  show this; after a command, show its flags\n"
                           "  -V, --version               show the version and the formats\n"
                           "\nOptions:\n");
    pfs_settings_describe(usage);
    g_string_append(usage, "\nExit status: 0 once it is mounted, and 2 on failure.\n");
    return g_string_free(usage, false);
}

/* Many threads come and go, each with buffers of some hundred kilobytes that had better not be mapped anew.
 */
static void
tune_memory(void)
{
    mallopt(M_ARENA_MAX, 4);
    mallopt(M_MMAP_THRESHOLD, 2 << 20);
    mallopt(M_TOP_PAD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

/* nullptr unless the word names a command. */
static const PfsCommand *
find_command(const char *word)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_strcmp0(commands[i]->name, word) == 0)
            return commands[i];
    }
    return nullptr;
}

/* Catches a word that names no file, and was probably meant as a command. */
static bool
check_not_a_command(int argc, char **argv, GError **error)
{
    static const char *const others[][2] = {
        {"help", "plainfs --help"}, {"version", "plainfs --version"}, {"mount", "plainfs SOURCE MOUNTPOINT"},
        {"list", "plainfs status"}, {"ls", "plainfs status"},         {"-u", "plainfs unmount"}};
    int at = 1;
    while (at + 1 < argc && strcmp(argv[at], "-o") == 0)
        at += 2;
    if (at >= argc || access(argv[at], F_OK) == 0)
        return true;
    const char *word = argv[at];
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        if (strcmp(word, others[i][0]) == 0) {
            g_set_error(error, PFS_FAULT, EINVAL, "there is no command %s; write %s", word, others[i][1]);
            return false;
        }
    }
    const char *names[G_N_ELEMENTS(commands) + 1] = {nullptr};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        names[i] = commands[i]->name;
    const char *meant = pfs_nearest_word(word, names);
    if (g_strcmp0(meant, word) == 0)
        g_set_error(error, PFS_FAULT, EINVAL, "the command comes first: plainfs %s -o ...", word);
    else if (meant != nullptr)
        g_set_error(error, PFS_FAULT, EINVAL, "there is no file or command %s; did you mean plainfs %s?",
                    word, meant);
    return meant == nullptr;
}

static PfsExit
run_command(const PfsCommand *command, int argc, char **argv, GError **error)
{
    g_auto(PfsArguments) arguments;
    if (!pfs_arguments_parse(&arguments, command, argc, argv, error))
        return PFS_EXIT_FAILURE;
    if (arguments.json)
        pfs_output_choose_json();
    return arguments.helped ? PFS_EXIT_OK : command->run(&arguments, error);
}

int
main(int argc, char **argv)
{
    tune_memory();
    /* For a user's fstab line, mount(8) drops HOME, and mount.fuse3 then makes up this one. */
    if (getuid() != 0 && g_strcmp0(getenv("HOME"), "/root") == 0)
        unsetenv("HOME");
    /* A broken lease and a file size limit are handled where they arise. */
    signal(SIGIO, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    pfs_log_to_stderr();
    const PfsCommand *command = find_command(argv[1]);
    g_autoptr(GError) error = nullptr;
    PfsExit status = PFS_EXIT_FAILURE;
    if (command != nullptr)
        status = run_command(command, argc - 1, argv + 1, &error);
    else if (check_not_a_command(argc, argv, &error))
        status = pfs_command_mount(argc, argv, &error);
    if (error != nullptr && error->domain == G_OPTION_ERROR) {
        g_autofree char *words =
            g_strjoin(" ", "plainfs", command != nullptr ? command->name : nullptr, nullptr);
        g_warning("%s; see %s --help", error->message, words);
    } else if (error != nullptr) {
        g_warning("%s", error->message);
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        g_warning("the output could not be written");
        return PFS_EXIT_FAILURE;
    }
    return (int)status;
}
