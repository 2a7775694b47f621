/* The locale is never set: libarchive would then alter names, and the view must not depend on it. */
#include <malloc.h>
#include <stdio.h>

#include "fs/cli/command.h"
#include "fs/cli/log.h"

#define THREAD_STACK ((size_t)1 << 20)

static const struct {
    const char *name;
    PfsCommand run;
    const char *arguments;
    const char *purpose;
} commands[] = {
    {NULL, pfs_command_mount, "[-f] [-o OPTION,...] SOURCE MOUNTPOINT", "mount; fusermount3 -u ends it"},
};

char *
pfs_usage(void)
{
    GString *usage =
        g_string_new("plainfs shows compressed files and archives as plain files and folders.\n\nUsage:\n");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        g_autofree char *form = g_strjoin(" ", "plainfs", commands[i].name, NULL);
        g_string_append_printf(usage, "  %s %-*s %s\n", form, 47 - (int)strlen(form), commands[i].arguments,
                               commands[i].purpose);
    }
    g_string_append(usage, "\n"
                           "  -f, --foreground            stay in the foreground, and log to stderr\n"
                           "  -o, --options OPTION,...    those below, and the usual FUSE and mount options\n"
                           "  -h, --help                  show this; after a command, show its flags\n"
                           "  -V, --version               show the version and the formats\n"
                           "\nOptions:\n");
    pfs_settings_describe(usage);
    return g_string_free(usage, false);
}

/* Many threads come and go, each with buffers of some hundred kilobytes that had better not be mapped anew.
 */
static void
tune_memory(void)
{
    mallopt(M_ARENA_MAX, 4);
    mallopt(M_MMAP_THRESHOLD, 2 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

int
main(int argc, char **argv)
{
    tune_memory();
    pfs_log_to_stderr();
    size_t chosen = G_N_ELEMENTS(commands) - 1;
    while (chosen > 0 && g_strcmp0(commands[chosen].name, argv[1]) != 0)
        chosen--;
    g_autoptr(GError) error = NULL;
    int status = commands[chosen].run(argc - (chosen > 0), argv + (chosen > 0), &error);
    if (error != NULL)
        g_warning("%s%s", error->message, error->domain == G_OPTION_ERROR ? "; see plainfs --help" : "");
    if (fflush(stdout) != 0) {
        g_warning("writing the output: %s", g_strerror(errno));
        return PFS_EXIT_FAILURE;
    }
    return status;
}
