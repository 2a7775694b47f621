/* plainfs-browse: mounts a folder or an archive, and opens it in the file manager. */
#include <locale.h>
#include <stdio.h>

#include "decode/base/error.h"
#include "fs/cli/command.h"
#include "fs/tree/names.h"
#include "packaging/desktop/mounts.h"
#include "packaging/desktop/notifier.h"
#include "packaging/desktop/watch.h"

#define OWN_ENTRY "zz-plainfs-browse.desktop"
#define FOLDER_TYPE "inode/directory"

/* Uses the default for folders, or the next best if somebody has made it us. */
static bool
open_in_file_manager(const char *folder, GError **error)
{
    g_autolist(GAppInfo) programs = g_app_info_get_all_for_type(FOLDER_TYPE);
    GAppInfo *chosen = g_app_info_get_default_for_type(FOLDER_TYPE, false);
    if (chosen != NULL)
        programs = g_list_prepend(programs, chosen);
    g_autolist(GFile) files = g_list_prepend(NULL, g_file_new_for_path(folder));
    for (GList *program = programs; program != NULL; program = program->next) {
        if (g_strcmp0(g_app_info_get_id(program->data), OWN_ENTRY) != 0)
            return g_app_info_launch(program->data, files, NULL, error);
    }
    g_set_error(error, PFS_FAULT, ENOENT, "no file manager is installed to show %s", folder);
    return false;
}

static void
leave_terminal(G_GNUC_UNUSED void *data)
{
    setsid();
}

/* The watcher is a process of its own, because it lasts as long as the mount. */
static bool
start_watcher(const char *point, GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    const char *arguments[] = {self, "--watch", point, NULL};
    return g_spawn_async("/", (char **)arguments, NULL,
                         G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL, leave_terminal, NULL, NULL,
                         error);
}

static bool
browse(const char *source, GError **error)
{
    g_autofree char *point = pfs_browse_mount(source, error);
    if (point == NULL || !start_watcher(point, error))
        return false;
    /* In an archive, any lookup waits for the scan. PCManFM makes this one in the thread that draws all its
     * windows, so we do the waiting. The person may unmount meanwhile. */
    g_autofree char *settings = g_build_filename(point, ".directory", NULL);
    bool unmounted = access(settings, F_OK) != 0 && access(point, F_OK) != 0;
    return unmounted || open_in_file_manager(point, error);
}

/* The mount table holds resolved paths. One that no longer resolves may still be in it. */
static char *
resolve(const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) != NULL ? g_strdup(resolved) : g_canonicalize_filename(path, NULL);
}

static bool
run(GDBusConnection *bus, char **argv, GError **error)
{
    gboolean unmount = false;
    gboolean watch = false;
    g_auto(GStrv) paths = NULL;
    const GOptionEntry entries[] = {
        {"unmount", 'u', 0, G_OPTION_ARG_NONE, &unmount, "Unmount PATH, or with none, all that was browsed",
         NULL},
        {"watch", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &watch, NULL, NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &paths, NULL, "PATH"},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, "Mount a folder or an archive, and open it in the file manager.");
    g_option_context_add_main_entries(context, entries, NULL);
    int argc = (int)g_strv_length(argv);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (paths != NULL ? paths[1] != NULL : !unmount) {
        g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
                            "expected one folder or archive; see plainfs-browse --help");
        return false;
    }

    g_autofree char *path = paths != NULL ? resolve(paths[0]) : NULL;
    if (unmount)
        return pfs_browse_unmount(path, error);
    if (!watch)
        return browse(path, error);
    if (bus != NULL)
        pfs_browse_watch(bus, path);
    return true;
}

int
main(G_GNUC_UNUSED int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    g_autoptr(GDBusConnection) bus = g_bus_get_sync(G_BUS_TYPE_SESSION, NULL, NULL);
    g_autoptr(GError) error = NULL;
    if (run(bus, argv, &error))
        return PFS_EXIT_OK;
    g_autofree char *text = pfs_name_printable(error->message);
    fprintf(stderr, "plainfs-browse: %s\n", text);
    if (bus != NULL && !isatty(STDERR_FILENO))
        pfs_notify(bus, 0, "plainfs failed", (const char *[]){error->message, NULL}, NULL);
    return PFS_EXIT_FAILURE;
}
