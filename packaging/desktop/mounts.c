#include "packaging/desktop/mounts.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>

#include "fs/launch/inquiry.h"
#include "fs/launch/mount_table.h"
#include "fs/launch/password.h"
#include "fs/tree/links.h"

/* Leaves room for a number within NAME_MAX. */
constexpr int MAX_NAME_CHARACTERS = 60;

/* The plainfs that was installed with us, which a desktop session's PATH may lack. */
static char *
find_plainfs(void)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", nullptr);
    g_autofree char *folder = g_path_get_dirname(self);
    return g_build_filename(folder, "plainfs", nullptr);
}

/* Maps the point of each plainfs mount in the folder to its source, which is nullptr if its daemon has died.
 */
static GHashTable *
list_mounts(const char *folder)
{
    GHashTable *sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) table = pfs_mount_table_read();
    for (unsigned i = 0; i < table->len; i++) {
        const char *point = ((PfsMounted *)table->pdata[i])->point;
        g_autofree char *parent = g_path_get_dirname(point);
        if (strcmp(parent, folder) != 0)
            continue;
        g_autoptr(json_t) status = pfs_inquire_briefly(point);
        g_hash_table_insert(sources, g_strdup(point), pfs_json_get_name(status, "source"));
    }
    return sources;
}

/* Makes the folder of the mounts and resolves its path. The descriptor keeps other launchers waiting. */
static int
lock_folder(char folder[PATH_MAX], GError **error)
{
    g_autofree char *path = g_build_filename(g_get_user_runtime_dir(), "plainfs", nullptr);
    int lock = g_mkdir_with_parents(path, 0700) == 0 && realpath(path, folder) != nullptr
                   ? open(folder, O_RDONLY | O_CLOEXEC)
                   : -1;
    if (lock < 0)
        pfs_set_fault(error, errno, "cannot use %s", path);
    else
        flock(lock, LOCK_EX);
    return lock;
}

static bool
unmount(const char *point, GError **error)
{
    g_autoptr(json_t) status = pfs_inquire_briefly(point);
    if (!pfs_unmount(point, true, error))
        return false;
    rmdir(point);
    /* A file manager that waits for a scan would keep it going. */
    pid_t daemon = (pid_t)pfs_json_count(status, "pid");
    if (pfs_json_count(status, "scan_count") > 0 && daemon > 0)
        kill(daemon, SIGTERM);
    return true;
}

/* Names the mount point after the source, because the file manager shows that name. */
static char *
make_point(const char *folder, const char *source, GError **error)
{
    g_autofree char *whole = g_filename_display_basename(source);
    g_autofree char *name = g_utf8_substring(whole, 0, MIN(g_utf8_strlen(whole, -1), MAX_NAME_CHARACTERS));
    g_strdelimit(name, "/\n", '_');
    for (unsigned number = 1;; number++) {
        g_autofree char *point = number == 1 ? g_build_filename(folder, name, nullptr)
                                             : g_strdup_printf("%s/%s (%u)", folder, name, number);
        rmdir(point); /* one that was unmounted by hand is free again */
        if (mkdir(point, 0700) == 0)
            return g_steal_pointer(&point);
        if (errno != EEXIST) {
            pfs_set_fault(error, errno, "cannot make %s", point);
            return nullptr;
        }
    }
}

/* Lets plainfs ask for a password in a window, with the first program that this desktop has for it. */
static char **
environment_for_plainfs(void)
{
    static const char *const askers[][2] = {
        {"zenity", "zenity --entry --hide-text --title=plainfs --text"},
        {"kdialog", "kdialog --title plainfs --password"},
        {"ssh-askpass", "ssh-askpass"},
    };
    char **environment = g_get_environ();
    for (size_t i = 0; i < G_N_ELEMENTS(askers); i++) {
        g_autofree char *program = g_find_program_in_path(askers[i][0]);
        if (program != nullptr)
            environment = g_environ_setenv(environment, PFS_ASKPASS_VARIABLE, askers[i][1], false);
    }
    return environment;
}

static bool
mount(const char *source, const char *point, const char *const *lists, GError **error)
{
    g_autofree char *plainfs = find_plainfs();
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    /* GVfs looks for a trash folder in each new mount, unless its device is "none". In an archive that would
     * wait for the whole scan, and every file manager would freeze waiting for GVfs. */
    g_strv_builder_add_many(builder, plainfs, "-o", "lazy,prescan,fsname=none", nullptr);
    for (; lists != nullptr && *lists != nullptr; lists++)
        g_strv_builder_add_many(builder, "-o", *lists, nullptr);
    g_strv_builder_add_many(builder, source, point, nullptr);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    g_auto(GStrv) environment = environment_for_plainfs();
    return pfs_run_quietly((const char *const *)arguments, environment, error);
}

char *
pfs_browse_mount(const char *source, const char *const *lists, GError **error)
{
    char folder[PATH_MAX];
    g_auto(PfsFd) lock = lock_folder(folder, error);
    if (lock < 0)
        return nullptr;

    bool is_folder = g_file_test(source, G_FILE_TEST_IS_DIR);
    g_autoptr(GHashTable) mounts = list_mounts(folder);
    GHashTableIter each;
    g_hash_table_iter_init(&each, mounts);
    for (void *point, *mounted; g_hash_table_iter_next(&each, &point, &mounted);) {
        /* Options would have no effect on the mount that is there. */
        if (mounted == nullptr || (lists != nullptr && strcmp(mounted, source) == 0))
            unmount(point, nullptr);
        else if (strcmp(mounted, source) == 0)
            return g_strdup(point);
        else if (is_folder && pfs_path_within(point, source) != nullptr)
            return g_strdup(source);
    }

    g_autofree char *point = make_point(folder, source, error);
    if (point == nullptr)
        return nullptr;
    if (mount(source, point, lists, error))
        return g_steal_pointer(&point);
    rmdir(point);
    return nullptr;
}

bool
pfs_browse_unmount(const char *path, GError **error)
{
    char folder[PATH_MAX];
    g_auto(PfsFd) lock = lock_folder(folder, error);
    if (lock < 0)
        return false;

    bool found = path == nullptr;
    g_autoptr(GHashTable) mounts = list_mounts(folder);
    GHashTableIter each;
    g_hash_table_iter_init(&each, mounts);
    for (void *point, *source; g_hash_table_iter_next(&each, &point, &source);) {
        if (path != nullptr && g_strcmp0(path, source) != 0 && pfs_path_within(point, path) == nullptr)
            continue;
        if (!unmount(point, error))
            return false;
        found = true;
    }
    if (!found)
        g_set_error(error, PFS_FAULT, ENOENT, "%s was not mounted by plainfs-browse", path);
    return found;
}
