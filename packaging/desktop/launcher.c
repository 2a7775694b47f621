#include "packaging/desktop/launcher.h"

#include <gio/gio.h>
#include <unistd.h>

#define OWN_ENTRY "zz-plainfs-browse.desktop"

static void
keep_result([[maybe_unused]] GObject *program, GAsyncResult *result, void *kept)
{
    *(GAsyncResult **)kept = g_object_ref(result);
}

/* A program such as Nautilus is started by a D-Bus message. g_app_info_launch() returns before that has been
 * sent, and the bus drops a message whose sender has gone. So this waits for the answer. */
static bool
launch(GAppInfo *program, GFile *file, GError **error)
{
    g_autofree char *uri = g_file_get_uri(file);
    g_autoptr(GAsyncResult) result = nullptr;
    g_app_info_launch_uris_async(program, &(GList){.data = uri}, nullptr, nullptr, keep_result, &result);
    while (result == nullptr)
        g_main_context_iteration(nullptr, true);
    return g_app_info_launch_uris_finish(program, result, error);
}

bool
pfs_open_elsewhere(const char *path, GError **error)
{
    g_autoptr(GFile) file = g_file_new_for_path(path);
    bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
    g_autofree char *type =
        is_folder ? g_strdup("inode/directory") : g_content_type_guess(path, nullptr, 0, nullptr);
    g_autolist(GAppInfo) programs = g_app_info_get_all_for_type(type);
    GAppInfo *chosen = g_app_info_get_default_for_type(type, false);
    if (chosen != nullptr)
        programs = g_list_prepend(programs, chosen);
    for (GList *program = programs; program != nullptr; program = program->next) {
        if (g_strcmp0(g_app_info_get_id(program->data), OWN_ENTRY) != 0)
            return launch(program->data, file, error);
    }
    g_set_error(error, PFS_FAULT, ENOENT, "no %s is installed to show %s",
                is_folder ? "file manager" : "other program", path);
    return false;
}

static void
leave_terminal([[maybe_unused]] void *data)
{
    setsid();
}

bool
pfs_browse_spawn(const char *flag, const char *path, GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", nullptr);
    const char *arguments[] = {self, flag, path, nullptr};
    return g_spawn_async("/", (char **)arguments, nullptr,
                         G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL, leave_terminal, nullptr,
                         nullptr, error);
}
