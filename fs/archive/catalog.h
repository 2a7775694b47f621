/* Reads an archive's catalog, whose layout is in decode/scan/catalog_format.h. A stored index may have been
 * written by anyone, so no number in it is trusted to be in range. */
#pragma once
#include <limits.h>

#include "cache/stream/stream.h"
#include "decode/scan/catalog_format.h"

typedef struct {
    PfsStream *decoded; /* borrowed */
    uint64_t size;
    PfsCatalogHeader header;
} PfsCatalog;

/* The decoded archive must be settled. */
[[nodiscard]] bool pfs_catalog_open(PfsCatalog *self, PfsStream *decoded, GError **error);

[[nodiscard]] bool pfs_catalog_record(const PfsCatalog *self, uint32_t id, PfsRecord *record, GError **error);

/* Reads PfsRecord.name or .source_name. */
[[nodiscard]] bool pfs_catalog_name(const PfsCatalog *self, uint32_t place, char name[NAME_MAX + 1],
                                    GError **error);

/* These two read from the heap. The bytes are followed by a NUL. */
GBytes *pfs_catalog_text(const PfsCatalog *self, uint32_t place, size_t size, GError **error);
GBytes *pfs_catalog_detail(const PfsCatalog *self, const PfsRecord *record, GError **error);

/* It is all zeros unless the record has PFS_RECORD_OWNED. */
[[nodiscard]] bool pfs_catalog_owner(const PfsCatalog *self, const PfsRecord *record, PfsCatalogOwner *owner,
                                     GError **error);

[[nodiscard]] bool pfs_catalog_child(const PfsCatalog *self, const PfsRecord *folder, uint32_t position,
                                     uint32_t *id, GError **error);

/* Fails with ENOENT if the folder shows no such name. */
[[nodiscard]] bool pfs_catalog_find(const PfsCatalog *self, uint32_t folder, const char *name, uint32_t *id,
                                    PfsRecord *record, GError **error);

/* The member's path by source names. The caller frees it. */
char *pfs_catalog_path(const PfsCatalog *self, uint32_t id);
