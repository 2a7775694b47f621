#include "fs/launch/mount_point.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "fs/launch/mount_table.h"
#include "fs/launch/wording.h"
#include "fs/tree/piece_names.h"
#include "fs/view/sources.h"

#define TAG "plain"

static void
refuse_taken(const PfsMounted *mounted, GError **error)
{
    g_autofree char *path = pfs_short_path(mounted->point);
    g_autofree char *word = pfs_shell_word(path);
    struct statx info;
    if (statx(AT_FDCWD, mounted->point, AT_STATX_FORCE_SYNC, STATX_TYPE, &info) != 0 && errno != EACCES) {
        g_set_error(error, PFS_FAULT, ENOTCONN,
                    "the mount on %s has died; to clear it, run: plainfs unmount %s", path, word);
        return;
    }
    g_autofree char *source = pfs_mounted_source(mounted);
    g_set_error(error, PFS_FAULT, EBUSY, "%s is already mounted on %s; to end that, run: plainfs unmount %s",
                source != nullptr ? source : "something", path, word);
}

/* It asks no server, and is quicker than reading the table of mounts. */
static bool
may_be_mount_root(const char *path)
{
    struct statx info;
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &info) != 0 ||
           ((info.stx_attributes | ~info.stx_attributes_mask) & STATX_ATTR_MOUNT_ROOT) != 0;
}

char *
pfs_mount_point_prepare(const char *path, GError **error)
{
    g_autoptr(GPtrArray) table = may_be_mount_root(path) ? pfs_mount_table_read() : nullptr;
    const PfsMounted *mounted = table != nullptr ? pfs_mount_table_find_point(table, path) : nullptr;
    if (mounted != nullptr)
        refuse_taken(mounted, error);
    else if (g_mkdir_with_parents(path, 0777) != 0)
        pfs_set_fault(error, errno, "cannot use the mount point %s", path);
    else
        return pfs_real_path(path, error);
    return nullptr;
}

/* "logs" for logs.tar.gz and logs.7z.001, "app" for app.jar, and "app.log" for app.log.gz. */
static char *
stem_of(const char *source, const PfsViewOptions *options)
{
    g_autofree char *absolute = g_canonicalize_filename(source, nullptr);
    char *name = g_path_get_basename(absolute);
    if (g_file_test(source, G_FILE_TEST_IS_DIR))
        return name;
    PfsPieceName piece;
    if (pfs_piece_name_parse(options, name, &piece)) {
        char *whole = pfs_piece_name_whole(&piece);
        g_free(name);
        name = whole;
    }
    bool archive;
    size_t length = pfs_name_stem(options, name, &archive);
    name[name[length] != '\0' ? length : (size_t)(pfs_name_extension(name) - name)] = '\0';
    return name;
}

/* Several sources give the words that their names begin with: "takeout" for takeout-001.zip and the rest. */
static char *
choose_name(const char *const *sources, const PfsViewOptions *options)
{
    g_autofree char *name = stem_of(sources[0], options);
    for (const char *const *source = sources + 1; *source != nullptr; source++) {
        g_autofree char *other = stem_of(*source, options);
        size_t shared = 0;
        while (name[shared] != '\0' && name[shared] == other[shared])
            shared++;
        if (name[shared] == '\0')
            continue;
        while (shared > 0 && !g_ascii_isalpha(name[shared - 1]))
            shared--;
        name[g_ascii_isalpha(name[shared]) ? 0 : shared] = '\0';
    }
    return *name != '\0' && *name != '/' ? g_steal_pointer(&name) : g_strdup(TAG);
}

char *
pfs_mount_point_invent(const char *const *sources, const char *label, const PfsViewOptions *options,
                       GError **error)
{
    g_autoptr(GPtrArray) table = pfs_mount_table_read();
    g_autofree char *wanted = choose_name(sources, options);
    for (unsigned number = 0;; number++) {
        g_autofree char *name = number == 0 ? g_strdup(wanted) : pfs_name_tagged(wanted, TAG, number, true);
        const PfsMounted *mounted = pfs_mount_table_find_point(table, name);
        g_autofree char *source = mounted != nullptr ? pfs_mounted_source(mounted) : nullptr;
        if (source != nullptr && strcmp(source, label) == 0) {
            refuse_taken(mounted, error);
            return nullptr;
        }
        if (mounted == nullptr && mkdir(name, 0777) == 0)
            return pfs_real_path(name, error);
        if (mounted == nullptr && errno != EEXIST) {
            g_set_error(error, PFS_FAULT, errno, "cannot make the folder %s here (%s); add a MOUNTPOINT",
                        name, g_strerror(errno));
            return nullptr;
        }
    }
}
