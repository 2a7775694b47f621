#include "fs/archive/catalog.h"

#include "fs/tree/options.h"

static uint64_t
children_at(const PfsCatalog *self)
{
    return sizeof self->header + (uint64_t)self->header.record_count * sizeof(PfsRecord);
}

static uint64_t
slots_at(const PfsCatalog *self)
{
    return children_at(self) + (uint64_t)self->header.child_count * sizeof(uint32_t);
}

static uint64_t
heap_at(const PfsCatalog *self)
{
    return slots_at(self) + (uint64_t)self->header.slot_count * sizeof(uint32_t);
}

static bool
invalid(GError **error)
{
    return pfs_fault(error, EIO, "the index holds an invalid catalog");
}

static bool
read_at(const PfsCatalog *self, void *buffer, size_t length, uint64_t offset, GError **error)
{
    if (offset > self->size || length > self->size - offset)
        return invalid(error);
    return pfs_stream_read_catalog(self->decoded, buffer, length, offset, error);
}

bool
pfs_catalog_open(PfsCatalog *self, PfsStream *decoded, GError **error)
{
    const PfsIndex *index = pfs_stream_settle(decoded, PFS_EFFORT_PEEK, nullptr);
    *self = (PfsCatalog){.decoded = decoded, .size = index->header.catalog_size};
    return read_at(self, &self->header, sizeof self->header, 0, error) &&
           ((self->header.record_count <= 1U << PFS_MEMBER_BITS && heap_at(self) < self->size) ||
            invalid(error));
}

bool
pfs_catalog_record(const PfsCatalog *self, uint32_t id, PfsRecord *record, GError **error)
{
    if (id >= self->header.record_count)
        return invalid(error);
    return read_at(self, record, sizeof *record, sizeof self->header + (uint64_t)id * sizeof *record,
                   error) &&
           ((record->parent < MAX(id, 1) && record->original <= id) || invalid(error));
}

bool
pfs_catalog_name(const PfsCatalog *self, uint32_t place, char name[NAME_MAX + 1], GError **error)
{
    uint64_t offset = MIN(heap_at(self) + place, self->size);
    size_t length = MIN(NAME_MAX, self->size - offset);
    name[length] = '\0';
    return read_at(self, name, length, offset, error);
}

GBytes *
pfs_catalog_text(const PfsCatalog *self, uint32_t place, size_t size, GError **error)
{
    size = MIN(size, self->size);
    g_autofree char *detail = g_malloc0(size + 1);
    if (!read_at(self, detail, size, heap_at(self) + place, error))
        return nullptr;
    return g_bytes_new_take(g_steal_pointer(&detail), size);
}

GBytes *
pfs_catalog_detail(const PfsCatalog *self, const PfsRecord *record, GError **error)
{
    return pfs_catalog_text(self, record->detail, record->detail_size, error);
}

bool
pfs_catalog_owner(const PfsCatalog *self, const PfsRecord *record, PfsCatalogOwner *owner, GError **error)
{
    *owner = (PfsCatalogOwner){};
    return (record->flags & PFS_RECORD_OWNED) == 0 ||
           read_at(self, owner, sizeof *owner, heap_at(self) + record->source_name - sizeof *owner - 1,
                   error);
}

bool
pfs_catalog_child(const PfsCatalog *self, const PfsRecord *folder, uint32_t position, uint32_t *id,
                  GError **error)
{
    return read_at(self, id, sizeof *id, children_at(self) + (folder->offset + position) * sizeof *id, error);
}

bool
pfs_catalog_find(const PfsCatalog *self, uint32_t folder, const char *name, uint32_t *id, PfsRecord *record,
                 GError **error)
{
    uint32_t count = self->header.slot_count;
    uint32_t first = pfs_catalog_slot(pfs_catalog_hash(self->header.seed, folder, name, strlen(name)), count);
    for (uint64_t place = first; place < (uint64_t)first + count; place++) {
        char shown[NAME_MAX + 1];
        if (!read_at(self, id, sizeof *id, slots_at(self) + place % count * sizeof *id, error))
            return false;
        if (*id == 0)
            break;
        if (!pfs_catalog_record(self, *id, record, error) ||
            !pfs_catalog_name(self, record->name, shown, error))
            return false;
        if (record->parent == folder && strcmp(shown, name) == 0)
            return true;
    }
    return pfs_fault(error, ENOENT, "%s", name);
}

char *
pfs_catalog_path(const PfsCatalog *self, uint32_t id)
{
    GString *path = g_string_new(nullptr);
    PfsRecord record;
    char name[NAME_MAX + 1];
    for (; id != 0 && path->len < PATH_MAX && pfs_catalog_record(self, id, &record, nullptr) &&
           pfs_catalog_name(self, record.source_name, name, nullptr);
         id = record.parent)
        g_string_prepend(g_string_prepend(path, path->len > 0 ? "/" : ""), name);
    return g_string_free(path, false);
}
