#include "cache/store/indexes.h"

#include "decode/scan/review.h"

/* With the same file and user, the stamp in the key vouches for an index, and the file need not be opened. */
uint64_t
pfs_indexed_identity(const PfsIndexed *self)
{
    const PfsStamp *stamp = &self->origin->stamp;
    return pfs_key_add_numbers((PfsKey){0}, stamp->device, stamp->inode, stamp->birth, geteuid()).low;
}

PfsIndex *
pfs_indexed_load(const PfsIndexed *self, PfsStore *store)
{
    g_autoptr(PfsSource) bytes = pfs_store_get(store, self->key);
    g_autoptr(PfsIndex) index = bytes != NULL ? pfs_index_open(bytes, NULL) : NULL;
    if (index == NULL)
        return NULL;
    /* The key of a nested input derives from its parent's digest, so only a file can differ. */
    uint64_t edges = index->header.edges;
    if (self->setup.input == &self->origin->source && index->header.identity != pfs_indexed_identity(self) &&
        !pfs_index_edges(self->setup.input, &edges, NULL))
        return NULL;
    if (edges != index->header.edges || !pfs_index_is_trusted(index, self->setup))
        return NULL;
    if (index->header.version == PFS_INDEX_VERSION)
        return g_steal_pointer(&index);
    g_autoptr(PfsSource) upgraded = pfs_index_upgrade(index);
    return pfs_indexed_save(self, store, upgraded, false, NULL);
}

PfsIndex *
pfs_indexed_save(const PfsIndexed *self, PfsStore *store, PfsSource *bytes, bool pinned, GError **error)
{
    g_autoptr(PfsSource) stored = pfs_store_put(store, self->key, bytes, pinned, error);
    return stored != NULL ? pfs_index_open(stored, error) : NULL;
}
