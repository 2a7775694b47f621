/* Reading a catalog that anyone may have written. The input is the catalog, and this file stands in for its
 * stream. */
#include "tests/fuzz/fuzz.h"

#include "fs/archive/catalog.h"

constexpr int MEMBERS_READ = 32;

struct PfsStream {
    PfsIndex index;
    const uint8_t *catalog;
};

const PfsIndex *
pfs_stream_settle(PfsStream *self, [[maybe_unused]] PfsEffort effort, [[maybe_unused]] GError **error)
{
    return &self->index;
}

bool
pfs_stream_read_catalog(PfsStream *self, void *buffer, size_t length, uint64_t offset,
                        [[maybe_unused]] GError **error)
{
    g_assert_true(offset <= self->index.header.catalog_size &&
                  length <= self->index.header.catalog_size - offset);
    memcpy(buffer, self->catalog + offset, length);
    return true;
}

static void
examine_member(const PfsCatalog *catalog, uint32_t id)
{
    PfsRecord record;
    char name[NAME_MAX + 1];
    if (!pfs_catalog_record(catalog, id, &record, nullptr) ||
        !pfs_catalog_name(catalog, record.name, name, nullptr))
        return;
    g_assert_true(id == 0 || record.parent < id); /* so no folder holds itself */
    g_free(pfs_catalog_path(catalog, id));
    g_bytes_unref(pfs_catalog_detail(catalog, &record, nullptr));
    PfsCatalogOwner owner;
    if (pfs_catalog_owner(catalog, &record, &owner, nullptr))
        g_bytes_unref(pfs_catalog_text(catalog, owner.xattrs, owner.xattrs_size, nullptr));
    uint32_t other;
    pfs_ignore(pfs_catalog_child(catalog, &record, (uint32_t)record.size - 1, &other, nullptr));
    PfsRecord found;
    if (pfs_catalog_find(catalog, record.parent, name, &other, &found, nullptr))
        g_assert_true(other < catalog->header.record_count && found.parent == record.parent);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PfsStream stream = {.index.header.catalog_size = size, .catalog = data};
    PfsCatalog catalog;
    if (!pfs_catalog_open(&catalog, &stream, nullptr))
        return 0;
    for (uint32_t id = 0; id < MEMBERS_READ; id++)
        examine_member(&catalog, id);
    return 0;
}
