/* The members of an archive: the operations of a packed node that turned out to be a folder. */
#pragma once
#include "fs/view/packed.h"

PFS_CHECKED bool pfs_archive_stat(PfsPacked *self, uint32_t member, PfsAttr *attr, GError **error);
PFS_CHECKED bool pfs_archive_read(PfsPacked *self, uint32_t member, void *buffer, size_t length,
                                  uint64_t offset, size_t *count, GError **error);

/* Once the source has changed, these two answer from its new version, for a process that stands inside. */
PfsListing *pfs_archive_list(PfsNode *node, uint32_t member, PfsFreshness freshness, GError **error);
PFS_CHECKED bool pfs_archive_lookup(PfsNode *node, uint32_t member, const char *name, PfsChild *child,
                                    GError **error);

char *pfs_archive_read_link(PfsNode *node, uint32_t member, GError **error);
bool pfs_archive_place(PfsNode *node, uint32_t member, uint32_t *folder, uint64_t *cookie);

/* Looks at the source, and marks the archive stale if that has changed. */
bool pfs_archive_check_stale(PfsPacked *self);
