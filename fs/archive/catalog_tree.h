/* Holds a catalog while it is being built (catalog_builder.h): a record for each member, found by its folder
 * and its *source name*, the name that it has in the archive. At the end, this chooses the names to show and
 * lays out the catalog's bytes. */
#pragma once
#include "cache/store/arena.h"
#include "decode/base/member.h"
#include "decode/scan/catalog_format.h"
#include "fs/tree/options.h"

typedef struct {
    PfsViewOptions options;
    bool converted; /* see pfs_names_assign() */
    int spill_folder;
    PfsCatalogHeader header;
    PfsArena *records, *heap;
    PfsArena *by_source_name; /* a hash table, in which a file and a folder may share a name */
    uint32_t table_size, table_used;
    unsigned touches;
} PfsCatalogTree;

[[nodiscard]] bool pfs_catalog_tree_init(PfsCatalogTree *self, GError **error);
void pfs_catalog_tree_clear(PfsCatalogTree *self);

/* What these return moves when a record or text is added. */
PfsRecord *pfs_catalog_tree_record(PfsCatalogTree *self, uint32_t id);

static inline const char *
pfs_catalog_tree_text(const PfsCatalogTree *self, uint32_t place)
{
    return (const char *)self->heap->data + place;
}

/* Appends the bytes and a NUL to the heap. */
[[nodiscard]] bool pfs_catalog_tree_add_text(PfsCatalogTree *self, const void *data, size_t size,
                                             uint32_t *place, GError **error);

/* The latest folder, or other member, of that source name: 0 if there is none. */
uint32_t pfs_catalog_tree_find(PfsCatalogTree *self, uint32_t parent, const char *name, bool folder);

/* Adds the record under its parent, in place of any that pfs_catalog_tree_find() would give. */
[[nodiscard]] bool pfs_catalog_tree_add(PfsCatalogTree *self, PfsRecord record, const char *name,
                                        uint32_t *id, GError **error);

/* Gives the records their shown names and lays out the catalog. */
PfsSource *pfs_catalog_tree_finish(PfsCatalogTree *self, GError **error);
