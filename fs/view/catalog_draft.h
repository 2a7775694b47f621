/* A catalog in the making: the records and their source names. */
#pragma once
#include "cache/arena.h"
#include "decode/base/member.h"
#include "decode/scan/catalog_format.h"
#include "fs/view/options.h"

typedef struct {
    PfsViewOptions options;
    bool converted; /* see pfs_names_assign() */
    int spill_folder;
    PfsCatalogHeader header;
    PfsArena *records, *heap;
    PfsArena *by_source_name; /* a hash table, in which a file and a folder may share a name */
    uint32_t table_size, table_used;
    unsigned touches;
} PfsDraft;

PFS_CHECKED bool pfs_draft_init(PfsDraft *self, GError **error);
void pfs_draft_clear(PfsDraft *self);

/* What these return moves when a record or text is added. */
PfsRecord *pfs_draft_record(PfsDraft *self, uint32_t id);

static inline const char *
pfs_draft_text(const PfsDraft *self, uint32_t place)
{
    return (const char *)self->heap->data + place;
}

/* Appends the bytes and a NUL to the heap. */
PFS_CHECKED bool pfs_draft_add_text(PfsDraft *self, const void *data, size_t size, uint32_t *place,
                                    GError **error);

/* The latest folder, or other member, of that source name: 0 if there is none. */
uint32_t pfs_draft_find(PfsDraft *self, uint32_t parent, const char *name, bool folder);

/* Adds the record under its parent, in place of any that pfs_draft_find() would give. */
PFS_CHECKED bool pfs_draft_add(PfsDraft *self, PfsRecord record, const char *name, uint32_t *id,
                               GError **error);

/* Gives the records their shown names and lays out the catalog. */
PfsSource *pfs_draft_finish(PfsDraft *self, GError **error);
