/* Follows a compressed source file that is still being written. Its node (packed.h) then stands for later
 * versions too, for as long as they only add to the file, so that an open descriptor sees one file that
 * grows. Once the writing has stopped, its name gets an ordinary node again, with a scan of the whole file
 * and the usual verdict. */
#pragma once
#include "fs/archive/packed.h"

extern const PfsGrowthFollower pfs_growth_follower;

void pfs_growing_free(PfsGrowing *self);

/* Finds the node that answers for this version of a file, whose own key is `key`. If there is none, *earlier
 * may be set to the node of an earlier version. */
PfsNode *pfs_growing_find(PfsView *view, PfsKey key, const char *path, const PfsStamp *stamp,
                          PfsNode **earlier);

/* Likewise for a version of a set of pieces, which is never followed. */
PfsNode *pfs_growing_find_set(PfsView *view, PfsKey key);

/* If its file has only grown since the scan of `earlier`, this settles a new node as growing and returns what
 * pfs_node_publish() does. Otherwise it returns nullptr. */
PfsNode *pfs_growing_succeed(PfsPacked *fresh, PfsNode *earlier);

/* These are as in PfsNodeOps. */
[[nodiscard]] bool pfs_growing_stat(PfsGrowing *self, PfsAttr *attr, GError **error);
[[nodiscard]] bool pfs_growing_read(PfsGrowing *self, void *buffer, size_t length, uint64_t offset,
                                    size_t *count, GError **error);
uint64_t pfs_growing_size(PfsGrowing *self);
PfsVerdict pfs_growing_verdict(PfsGrowing *self);
bool pfs_growing_is_stale(PfsGrowing *self);

/* Changes whenever a growing entry may show something new. It is 0 for any other entry, and waits for
 * nothing.
 */
uint64_t pfs_growing_version(PfsEntry entry);
