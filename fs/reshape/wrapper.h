/* The common part of the nodes that show a folder with other contents, as `flat` and `merge` do. Such a
 * *wrapper* keeps the attributes and the inode number of the folder that it wraps. */
#pragma once
#include "fs/tree/node.h"

/* Embed as the first member of each kind. */
typedef struct {
    PfsNode node;
    PfsEntry inner;
} PfsWrapper;

PfsKey pfs_wrapper_key(PfsEntry inner, const char *kind);

/* As pfs_node_new() does. */
void *pfs_wrapper_new(size_t size, const PfsNodeOps *ops, PfsKey key, PfsEntry parent, PfsEntry inner);

/* For PfsNodeOps. */
[[nodiscard]] bool pfs_wrapper_stat(PfsNode *node, uint32_t member, PfsAttr *attr, GError **error);
char *pfs_wrapper_path(PfsNode *node, uint32_t member);
void pfs_wrapper_clear(PfsNode *node);
