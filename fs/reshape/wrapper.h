/* A folder that stands in for another, with its attributes and inode number but with other children. */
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
PFS_CHECKED bool pfs_wrapper_stat(PfsNode *node, uint32_t member, PfsAttr *attr, GError **error);
char *pfs_wrapper_path(PfsNode *node, uint32_t member);
void pfs_wrapper_clear(PfsNode *node);
