/* plainfs-browse: mounts a folder or an archive, and opens it in the file manager. */
#include <locale.h>
#include <stdio.h>

#include "decode/base/error.h"
#include "fs/cli/command.h"
#include "fs/tree/names.h"
#include "packaging/desktop/launcher.h"
#include "packaging/desktop/mounts.h"
#include "packaging/desktop/notifier.h"
#include "packaging/desktop/watch.h"

static bool
browse(const char *source, const char *const *lists, GError **error)
{
    g_autofree char *point = pfs_browse_mount(source, lists, error);
    /* The watcher is a process of its own, because it lasts as long as the mount. */
    if (point == nullptr || !pfs_browse_spawn("--watch", point, error))
        return false;
    /* In an archive, any lookup waits for the scan. PCManFM makes this one in the thread that draws all its
     * windows, so we do the waiting. The person may unmount meanwhile. */
    g_autofree char *settings = g_build_filename(point, ".directory", nullptr);
    bool unmounted = access(settings, F_OK) != 0 && access(point, F_OK) != 0;
    return unmounted || pfs_open_elsewhere(point, error);
}

/* The mount table holds resolved paths. One that no longer resolves may still be in it. */
static char *
resolve(const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) != nullptr ? g_strdup(resolved) : g_canonicalize_filename(path, nullptr);
}

static bool
run(GDBusConnection *bus, char **argv, GError **error)
{
    gboolean unmount = false;
    gboolean watch = false;
    gboolean original = false;
    g_auto(GStrv) lists = nullptr;
    g_auto(GStrv) paths = nullptr;
    const GOptionEntry entries[] = {
        {"options", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &lists, "Mount options, which plainfs --help lists",
         "OPTION,..."},
        {"original", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &original, nullptr, nullptr},
        {"unmount", 'u', 0, G_OPTION_ARG_NONE, &unmount, "Unmount PATH, or with none, all that was browsed",
         nullptr},
        {"watch", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &watch, nullptr, nullptr},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &paths, nullptr, "PATH"},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new(nullptr);
    g_option_context_set_summary(context, "Mount a folder or an archive, and open it in the file manager.");
    g_option_context_add_main_entries(context, entries, nullptr);
    int argc = (int)g_strv_length(argv);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (paths != nullptr ? paths[1] != nullptr : !unmount) {
        g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
                            "expected one folder or archive; see plainfs-browse --help");
        return false;
    }

    g_autofree char *path = paths != nullptr ? resolve(paths[0]) : nullptr;
    if (unmount)
        return pfs_browse_unmount(path, error);
    if (original)
        return pfs_open_elsewhere(path, error);
    if (!watch)
        return browse(path, (const char *const *)lists, error);
    if (bus != nullptr)
        pfs_browse_watch(bus, path);
    return true;
}

int
main([[maybe_unused]] int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    g_autoptr(GDBusConnection) bus = g_bus_get_sync(G_BUS_TYPE_SESSION, nullptr, nullptr);
    g_autoptr(GError) error = nullptr;
    if (run(bus, argv, &error))
        return PFS_EXIT_OK;
    g_autofree char *text = pfs_name_printable(error->message);
    fprintf(stderr, "plainfs-browse: %s\n", text);
    if (bus != nullptr && !isatty(STDERR_FILENO))
        pfs_notify(bus, 0, "plainfs failed", (const char *[]){error->message, nullptr}, nullptr);
    return PFS_EXIT_FAILURE;
}
