#include "fs/archive/catalog_tree.h"

#include <inttypes.h>
#include <string.h>

constexpr int FIRST_TABLE_SIZE = 64; /* it only ever doubles, so it is a power of two */
/* So many record accesses map a few megabytes at most, when they are in order. */
constexpr int TOUCHES_BEFORE_RELAX = 1 << 18;

typedef struct {
    uint32_t hash;
    uint32_t id;
} Slot;

static bool
resize_table(PfsCatalogTree *self, uint32_t size, GError **error)
{
    g_autoptr(PfsArena) table = pfs_arena_new(self->spill_folder);
    Slot *slots = pfs_arena_grow(table, size * sizeof *slots, error);
    if (slots == nullptr)
        return false;
    for (uint32_t i = 0; i < self->table_size; i++) {
        Slot old = ((Slot *)self->by_source_name->data)[i];
        uint32_t place = pfs_catalog_slot(old.hash, size);
        while (old.id != 0 && slots[place].id != 0)
            place = (place + 1) % size;
        if (old.id != 0)
            slots[place] = old;
    }
    g_clear_pointer(&self->by_source_name, pfs_arena_unref);
    self->by_source_name = g_steal_pointer(&table);
    self->table_size = size;
    return true;
}

bool
pfs_catalog_tree_init(PfsCatalogTree *self, GError **error)
{
    self->records = pfs_arena_new(self->spill_folder);
    self->heap = pfs_arena_new(self->spill_folder);
    PfsRecord *root = pfs_arena_grow(self->records, sizeof *root, error);
    if (root == nullptr)
        return false;
    *root = (PfsRecord){.type = PFS_MEMBER_FOLDER, .flags = PFS_RECORD_IMPLIED};
    self->header.record_count = 1;
    return pfs_catalog_tree_add_text(self, "", 0, &root->name, error) &&
           resize_table(self, FIRST_TABLE_SIZE, error);
}

void
pfs_catalog_tree_clear(PfsCatalogTree *self)
{
    g_clear_pointer(&self->records, pfs_arena_unref);
    g_clear_pointer(&self->heap, pfs_arena_unref);
    g_clear_pointer(&self->by_source_name, pfs_arena_unref);
}

PfsRecord *
pfs_catalog_tree_record(PfsCatalogTree *self, uint32_t id)
{
    if (++self->touches % TOUCHES_BEFORE_RELAX == 0) {
        pfs_arena_relax(self->records);
        pfs_arena_relax(self->heap);
    }
    g_assert(self->records->data != nullptr);
    return (PfsRecord *)self->records->data + id;
}

bool
pfs_catalog_tree_add_text(PfsCatalogTree *self, const void *data, size_t size, uint32_t *place,
                          GError **error)
{
    uint64_t start = self->heap->source.size;
    if (size >= UINT32_MAX - start)
        return pfs_judge(error, PFS_UNREADABLE_LIMIT, "the names in the archive take more than 4 GiB");
    char *text = pfs_arena_grow(self->heap, size + 1, error);
    if (text != nullptr && size > 0)
        memcpy(text, data, size);
    *place = start;
    return text != nullptr;
}

static Slot *
find_slot(PfsCatalogTree *self, uint32_t parent, const char *name, bool folder, uint32_t *hash)
{
    Slot *slots = (Slot *)self->by_source_name->data;
    *hash = pfs_catalog_hash(self->header.seed, parent, name, strlen(name));
    for (uint32_t place = pfs_catalog_slot(*hash, self->table_size);;
         place = (place + 1) & (self->table_size - 1)) {
        if (slots[place].id == 0)
            return &slots[place];
        const PfsRecord *record =
            slots[place].hash == *hash ? pfs_catalog_tree_record(self, slots[place].id) : nullptr;
        if (record != nullptr && record->parent == parent && (record->type == PFS_MEMBER_FOLDER) == folder &&
            strcmp(pfs_catalog_tree_text(self, record->source_name), name) == 0)
            return &slots[place];
    }
}

uint32_t
pfs_catalog_tree_find(PfsCatalogTree *self, uint32_t parent, const char *name, bool folder)
{
    uint32_t hash;
    return find_slot(self, parent, name, folder, &hash)->id;
}

bool
pfs_catalog_tree_add(PfsCatalogTree *self, PfsRecord record, const char *name, uint32_t *id, GError **error)
{
    if (self->header.record_count > self->options.max_members)
        return pfs_judge(error, PFS_UNREADABLE_LIMIT,
                         "the archive has more than max_members=%" PRIu64 " members",
                         self->options.max_members);
    if (self->table_used >= self->table_size / 4 * 3 && !resize_table(self, self->table_size * 2, error))
        return false;
    if (!pfs_catalog_tree_add_text(self, name, strlen(name), &record.source_name, error))
        return false;
    PfsRecord *added = pfs_arena_grow(self->records, sizeof record, error);
    if (added == nullptr)
        return false;
    *id = self->header.record_count++;
    *added = record;
    added->name = record.source_name;
    added->original = record.original != 0 ? record.original : *id;

    uint32_t hash;
    Slot *slot = find_slot(self, record.parent, name, record.type == PFS_MEMBER_FOLDER, &hash);
    if (slot->id != 0)
        pfs_catalog_tree_record(self, slot->id)->flags |= PFS_RECORD_GONE;
    else
        self->table_used++;
    *slot = (Slot){hash, *id};
    return true;
}
