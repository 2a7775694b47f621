#include "packaging/desktop/mounts.h"

#include <fcntl.h>
#include <gio/gunixmounts.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include "cache/stamp.h"
#include "decode/error.h"

/* Leaves room for a number within NAME_MAX. */
#define MAX_NAME_CHARACTERS 60

/* Runs a program. If it fails, the error is what it wrote on stderr. */
static bool
run(const char *const *arguments, GError **error)
{
    g_autofree char *complaint = NULL;
    int status;
    if (!g_spawn_sync(NULL, (char **)arguments, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, &complaint,
                      &status, error))
        return false;
    if (status != 0)
        g_set_error_literal(error, PFS_FAULT, EIO, g_strdelimit(g_strchomp(complaint), "\n", ' '));
    return status == 0;
}

/* The plainfs that was installed with us, which a desktop session's PATH may lack. */
static char *
find_plainfs(void)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self);
    return g_build_filename(folder, "plainfs", NULL);
}

/* Maps the point of each plainfs mount in the folder to its source. */
static GHashTable *
list_mounts(const char *folder)
{
    GHashTable *sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    GList *mounts = g_unix_mounts_get(NULL);
    for (GList *mount = mounts; mount != NULL; mount = mount->next) {
        const char *point = g_unix_mount_get_mount_path(mount->data);
        g_autofree char *parent = g_path_get_dirname(point);
        if (strcmp(g_unix_mount_get_fs_type(mount->data), "fuse.plainfs") == 0 && strcmp(parent, folder) == 0)
            g_hash_table_insert(sources, g_strdup(point),
                                g_strdup(g_unix_mount_get_device_path(mount->data)));
    }
    g_list_free_full(mounts, (GDestroyNotify)g_unix_mount_free);
    return sources;
}

/* Makes the folder of the mounts and resolves its path. The descriptor keeps other launchers waiting. */
static int
lock_folder(char folder[PATH_MAX], GError **error)
{
    g_autofree char *path = g_build_filename(g_get_user_runtime_dir(), "plainfs", NULL);
    int lock = g_mkdir_with_parents(path, 0700) == 0 && realpath(path, folder) != NULL
                   ? open(folder, O_RDONLY | O_CLOEXEC)
                   : -1;
    if (lock < 0)
        pfs_set_fault(error, errno, "cannot use %s", path);
    else
        flock(lock, LOCK_EX);
    return lock;
}

static bool
lies_in(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

static bool
unmount(const char *point, GError **error)
{
    if (!run((const char *[]){"fusermount3", "-uz", point, NULL}, error))
        return false;
    rmdir(point);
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
        g_autofree char *point = number == 1 ? g_build_filename(folder, name, NULL)
                                             : g_strdup_printf("%s/%s (%u)", folder, name, number);
        rmdir(point); /* one that was unmounted by hand is free again */
        if (mkdir(point, 0700) == 0)
            return g_steal_pointer(&point);
        if (errno != EEXIST) {
            pfs_set_fault(error, errno, "cannot make %s", point);
            return NULL;
        }
    }
}

char *
pfs_browse_mount(const char *source, GError **error)
{
    char folder[PATH_MAX];
    g_auto(PfsFd) lock = lock_folder(folder, error);
    if (lock < 0)
        return NULL;

    g_autoptr(GHashTable) mounts = list_mounts(folder);
    GHashTableIter each;
    g_hash_table_iter_init(&each, mounts);
    for (void *point, *mounted; g_hash_table_iter_next(&each, &point, &mounted);) {
        if (lies_in(source, point) && g_file_test(source, G_FILE_TEST_IS_DIR))
            return g_strdup(source);
        if (strcmp(mounted, source) != 0)
            continue;
        struct statvfs answer;
        if (statvfs(point, &answer) == 0)
            return g_strdup(point);
        if (!unmount(point, error))
            return NULL;
    }

    g_autofree char *point = make_point(folder, source, error);
    if (point == NULL)
        return NULL;
    g_autofree char *plainfs = find_plainfs();
    if (run((const char *[]){plainfs, "-o", "prescan", source, point, NULL}, error))
        return g_steal_pointer(&point);
    rmdir(point);
    return NULL;
}

bool
pfs_browse_unmount(const char *path, GError **error)
{
    char folder[PATH_MAX];
    g_auto(PfsFd) lock = lock_folder(folder, error);
    if (lock < 0)
        return false;

    bool found = path == NULL;
    g_autoptr(GHashTable) mounts = list_mounts(folder);
    GHashTableIter each;
    g_hash_table_iter_init(&each, mounts);
    for (void *point, *source; g_hash_table_iter_next(&each, &point, &source);) {
        if (path != NULL && strcmp(path, source) != 0 && !lies_in(path, point))
            continue;
        if (!unmount(point, error))
            return false;
        found = true;
    }
    if (!found)
        g_set_error(error, PFS_FAULT, ENOENT, "%s was not mounted by plainfs-browse", path);
    return found;
}
