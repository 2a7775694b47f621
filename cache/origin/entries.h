/* Reads the names in a folder on disk. */
#pragma once
#include <sys/types.h>

#include "decode/base/error.h"

typedef struct {
    uint64_t inode; /* as the listing gives it, which on some file systems is not what stat() says */
    mode_t type;
    char name[];
} PfsDiskEntry;

/* Returns an array that owns a PfsDiskEntry for each name but "." and "..", in no order. `folder` is open for
 * reading, and this moves its position. On a local disk the names are those of one moment, so a file that is
 * being renamed is listed once. */
GPtrArray *pfs_disk_entries(int folder, GError **error);
