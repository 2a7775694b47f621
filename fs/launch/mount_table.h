/* Finds and ends the plainfs mounts in the kernel's mount table. */
#pragma once
#include <sys/types.h>

#include "decode/base/error.h"

typedef struct {
    char *point;
    char *name; /* its SOURCE, unless -o fsname gave another */
    bool own;   /* this user has mounted it */
} PfsMounted;

/* An array of pointers to PfsMounted, oldest first. It asks no daemon. */
GPtrArray *pfs_mount_table_read(void);

/* The innermost mount in which the path lies, even if its daemon has died, or nullptr. It belongs to the
 * table.
 */
const PfsMounted *pfs_mount_table_find(const GPtrArray *table, const char *path);

/* The mount whose mount point is this very path, or nullptr. */
const PfsMounted *pfs_mount_table_find_point(const GPtrArray *table, const char *path);

/* Its SOURCE as the daemon gives it, or else its name if that is a path, or nullptr. The caller frees it. */
char *pfs_mounted_source(const PfsMounted *self);

/* This user's one mount of that SOURCE. It fails with ENOENT if there is none, and EINVAL if there are more.
 * The daemons are asked only if no mount has the SOURCE as its name, because one of them may hang. */
const PfsMounted *pfs_mount_table_find_source(const GPtrArray *table, const char *path, GError **error);

/* Fails with EBUSY while a program uses the mount, unless it is to `detach`. */
[[nodiscard]] bool pfs_unmount(const char *point, bool detach, GError **error);

/* Runs a program to its end. If it fails, the error is what it wrote on stderr. `environment` may be nullptr.
 */
[[nodiscard]] bool pfs_run_quietly(const char *const *arguments, char **environment, GError **error);
