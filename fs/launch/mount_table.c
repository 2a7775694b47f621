#include "fs/launch/mount_table.h"

#include <mntent.h>
#include <stdlib.h>
#include <unistd.h>

#include "fs/launch/inquiry.h"
#include "fs/tree/links.h"

/* Two paths, in which each byte may be escaped as four, and the options. */
constexpr int LONGEST_LINE = 9 * PATH_MAX;

static void
mounted_free(void *data)
{
    PfsMounted *mounted = data;
    g_free(mounted->point);
    g_free(mounted->name);
    g_free(mounted);
}

GPtrArray *
pfs_mount_table_read(void)
{
    GPtrArray *table = g_ptr_array_new_with_free_func(mounted_free);
    FILE *file = setmntent("/proc/self/mounts", "re");
    if (file == nullptr)
        return table;
    g_autofree char *own = g_strdup_printf("user_id=%u", getuid());
    g_autofree char *line = g_malloc(LONGEST_LINE);
    for (struct mntent entry; getmntent_r(file, &entry, line, LONGEST_LINE) != nullptr;) {
        if (strcmp(entry.mnt_type, "fuse.plainfs") != 0)
            continue;
        PfsMounted mounted = {g_strdup(entry.mnt_dir), g_strdup(entry.mnt_fsname),
                              hasmntopt(&entry, own) != nullptr};
        g_ptr_array_add(table, g_memdup2(&mounted, sizeof mounted));
    }
    endmntent(file);
    return table;
}

static const PfsMounted *
find_absolute(const GPtrArray *table, const char *path, bool inside)
{
    const PfsMounted *found = nullptr;
    for (unsigned i = 0; i < table->len; i++) {
        const PfsMounted *mounted = table->pdata[i];
        const char *rest = pfs_path_within(mounted->point, path);
        if (rest != nullptr && (inside || *rest == '\0') &&
            (found == nullptr || strlen(mounted->point) >= strlen(found->point)))
            found = mounted;
    }
    return found;
}

/* Links are resolved only as a last resort. To look into a mount may wait for a scan, and fails if it is
 * dead. */
static const PfsMounted *
find(const GPtrArray *table, const char *path, bool inside)
{
    g_autofree char *here = getcwd(nullptr, 0);
    g_autofree char *written = g_canonicalize_filename(path, here != nullptr ? here : "/");
    const PfsMounted *found = find_absolute(table, written, inside);
    g_autofree char *parent = g_path_get_dirname(written);
    g_autofree char *name = g_path_get_basename(written);
    char resolved[PATH_MAX];
    if (found == nullptr && realpath(parent, resolved) != nullptr) {
        g_autofree char *beside = g_build_filename(resolved, name, nullptr);
        found = find_absolute(table, beside, inside);
    }
    return found == nullptr && realpath(path, resolved) != nullptr ? find_absolute(table, resolved, inside)
                                                                   : found;
}

const PfsMounted *
pfs_mount_table_find(const GPtrArray *table, const char *path)
{
    return find(table, path, true);
}

const PfsMounted *
pfs_mount_table_find_point(const GPtrArray *table, const char *path)
{
    return find(table, path, false);
}

char *
pfs_mounted_source(const PfsMounted *self)
{
    g_autoptr(json_t) status = pfs_inquire_briefly(self->point);
    if (status != nullptr)
        return pfs_json_get_name(status, "source");
    return g_path_is_absolute(self->name) ? g_strdup(self->name) : nullptr;
}

static GPtrArray *
mounts_of(const GPtrArray *table, const char *source, bool ask)
{
    GPtrArray *found = g_ptr_array_new();
    for (unsigned i = 0; i < table->len; i++) {
        PfsMounted *mounted = table->pdata[i];
        g_autofree char *answer = mounted->own && ask ? pfs_mounted_source(mounted) : nullptr;
        if (mounted->own && g_strcmp0(ask ? answer : mounted->name, source) == 0)
            g_ptr_array_add(found, mounted);
    }
    return found;
}

const PfsMounted *
pfs_mount_table_find_source(const GPtrArray *table, const char *path, GError **error)
{
    g_autofree char *source = g_canonicalize_filename(path, nullptr);
    g_autoptr(GPtrArray) named = mounts_of(table, source, false);
    g_autoptr(GPtrArray) found = named->len > 0 ? g_ptr_array_ref(named) : mounts_of(table, source, true);
    if (found->len == 1)
        return found->pdata[0];
    if (found->len > 1)
        g_set_error(error, PFS_FAULT, EINVAL, "%s is mounted on %s and on %s; name one of those", path,
                    ((PfsMounted *)found->pdata[0])->point, ((PfsMounted *)found->pdata[1])->point);
    else
        g_set_error(
            error, PFS_FAULT, ENOENT,
            "%s is not in a plainfs mount, nor the SOURCE of one that answers; plainfs status lists yours",
            path);
    return nullptr;
}

bool
pfs_run_quietly(const char *const *arguments, char **environment, GError **error)
{
    g_autofree char *complaint = nullptr;
    int status;
    if (!g_spawn_sync(nullptr, (char **)arguments, environment,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL, nullptr, nullptr, nullptr, &complaint,
                      &status, error))
        return false;
    if (status != 0)
        g_set_error_literal(error, PFS_FAULT, EIO, g_strdelimit(g_strchomp(complaint), "\n", ' '));
    return status == 0;
}

bool
pfs_unmount(const char *point, bool detach, GError **error)
{
    g_autoptr(GError) cause = nullptr;
    if (pfs_run_quietly((const char *[]){"fusermount3", detach ? "-uz" : "-u", "--", point, nullptr}, nullptr,
                        &cause))
        return true;
    /* fusermount3 gives its reason in words alone, and never translates them. */
    if (strstr(cause->message, "resource busy") != nullptr)
        return pfs_fault(error, EBUSY, "cannot unmount %s", point);
    return pfs_pass_on(error, &cause);
}
