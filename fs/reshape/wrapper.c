#include "fs/reshape/wrapper.h"

PfsKey
pfs_wrapper_key(PfsEntry inner, const char *kind)
{
    PfsKey key = pfs_key_add_numbers((PfsKey){}, inner.node->number, inner.member);
    return pfs_key_with_inode_of(pfs_key_add_text(key, kind), inner);
}

void *
pfs_wrapper_new(size_t size, const PfsNodeOps *ops, PfsKey key, PfsEntry parent, PfsEntry inner)
{
    PfsWrapper *self = pfs_node_new(size, ops, inner.node->view, key, inner.node->origin, parent);
    self->inner = pfs_entry_copy(inner);
    return self;
}

bool
pfs_wrapper_stat(PfsNode *node, [[maybe_unused]] uint32_t member, PfsAttr *attr, GError **error)
{
    return pfs_entry_stat(((PfsWrapper *)node)->inner, attr, error);
}

char *
pfs_wrapper_path(PfsNode *node, [[maybe_unused]] uint32_t member)
{
    return pfs_entry_source_path(((PfsWrapper *)node)->inner);
}

void
pfs_wrapper_clear(PfsNode *node)
{
    pfs_entry_clear(&((PfsWrapper *)node)->inner);
}
