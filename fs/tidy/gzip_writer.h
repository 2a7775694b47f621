/* Writes a gzip file on all CPUs, as a series of members that any gzip reader takes for one stream. */
#pragma once
#include "cache/cache.h"

/* Each member is read back from the file, decoded and compared. It adds to *done as it gets through the
 * content, and fails with ECANCELED once the cache's scans are cancelled. The file is not synced. */
PFS_CHECKED bool pfs_gzip_write(int fd, PfsSource *content, PfsCache *cache, _Atomic uint64_t *done,
                                uint64_t *file_size, GError **error);
