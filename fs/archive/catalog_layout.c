/* Finishes a tree: settles duplicates, names and links, and lays out the tables. */
#include <string.h>

#include "fs/archive/catalog_tree.h"
#include "fs/tree/links.h"

static bool
is_shown(const PfsRecord *record)
{
    return (record->flags & PFS_RECORD_GONE) == 0;
}

/* Finds the member at a path without links in it. A folder goes before a file of its name. */
static uint32_t
find_path(PfsCatalogTree *self, const char *path)
{
    g_autofree char *copy = g_strdup(path);
    uint32_t id = 0;
    for (char *rest = copy, *name; (name = strsep(&rest, "/")) != nullptr;) {
        uint32_t parent = id;
        id = pfs_catalog_tree_find(self, parent, name, true);
        if (rest == nullptr && (id == 0 || !is_shown(pfs_catalog_tree_record(self, id))))
            id = pfs_catalog_tree_find(self, parent, name, false);
        if (id == 0)
            break;
    }
    return id;
}

static PfsLinkEnd
inspect(void *tree, const char *path, char **target)
{
    uint32_t id = find_path(tree, path);
    const PfsRecord *record = pfs_catalog_tree_record(tree, id);
    if (id == 0 || !is_shown(record))
        return PFS_LINK_NOWHERE;
    if (record->type != PFS_MEMBER_SYMLINK)
        return record->type == PFS_MEMBER_FOLDER ? PFS_LINK_TO_FOLDER : PFS_LINK_TO_FILE;
    *target = g_strdup(pfs_catalog_tree_text(tree, record->detail));
    return PFS_LINK_TO_LINK;
}

/* Resolves the link as stored, and returns the member that its text names, or 0. */
static uint32_t
resolve(PfsCatalogTree *self, const PfsRecord *record, PfsLink *link)
{
    g_autoptr(GString) folder = g_string_new(nullptr);
    for (const PfsRecord *above = record; above->parent != 0 && folder->len < PATH_MAX;) {
        above = pfs_catalog_tree_record(self, above->parent);
        g_string_prepend(g_string_prepend(folder, folder->len > 0 ? "/" : ""),
                         pfs_catalog_tree_text(self, above->source_name));
    }
    PfsLinkTree tree = {.options = &self->options, .inspect = inspect, .data = self};
    pfs_link_resolve(&tree, folder->str, pfs_catalog_tree_text(self, record->detail), link);
    return link->named != nullptr && link->end == PFS_LINK_TO_FILE ? find_path(self, link->named) : 0;
}

/* Of a file and a folder with one path the later wins, unless the folder has members and is thus needed. */
static void
drop_replaced(PfsCatalogTree *self)
{
    for (uint32_t id = self->header.record_count - 1; id > 0; id--) {
        PfsRecord *record = pfs_catalog_tree_record(self, id);
        if (record->type == PFS_MEMBER_OTHER)
            record->flags |= PFS_RECORD_GONE;
        pfs_catalog_tree_record(self, record->parent)->size++;
        if (record->type != PFS_MEMBER_FOLDER || record->size > 0)
            continue;
        uint32_t file = pfs_catalog_tree_find(self, record->parent,
                                              pfs_catalog_tree_text(self, record->source_name), false);
        if (file != 0)
            (file > record->offset ? record : pfs_catalog_tree_record(self, file))->flags |= PFS_RECORD_GONE;
    }
}

static void
mark_decoded(PfsCatalogTree *self)
{
    for (uint32_t id = 1; id < self->header.record_count; id++) {
        PfsRecord *record = pfs_catalog_tree_record(self, id);
        if (!is_shown(record) || record->type == PFS_MEMBER_FOLDER)
            continue;
        g_auto(PfsLink) link = {.decoded = true};
        const char *name = pfs_catalog_tree_text(self, record->source_name);
        bool decodable = pfs_name_is_decodable(&self->options, name);
        if (!pfs_name_leaves_it_to_content(&self->options, name))
            record->flags &= ~PFS_RECORD_GUESSED;
        if (decodable && record->type == PFS_MEMBER_SYMLINK)
            resolve(self, record, &link);
        if (decodable && link.decoded)
            record->flags |= PFS_RECORD_DECODED;
        if (record->type == PFS_MEMBER_FILE && (record->flags & PFS_RECORD_PACKED) != 0) {
            self->header.packed_count++;
            self->header.packed_size += MIN(record->size, UINT64_MAX - self->header.packed_size);
        }
    }
}

/* Sorts the shown records by folder, keeping their order. A parent's id is lower than its children's. */
static void
group_children(PfsCatalogTree *self, uint32_t *children)
{
    uint32_t count = self->header.record_count;
    for (uint32_t id = 0; id < count; id++) {
        PfsRecord *record = pfs_catalog_tree_record(self, id);
        if (record->type == PFS_MEMBER_FOLDER)
            record->size = 0;
        if (id > 0 && is_shown(record))
            record->position = pfs_catalog_tree_record(self, record->parent)->size++;
    }
    uint64_t next = 0;
    for (uint32_t id = 0; id < count; id++) {
        PfsRecord *record = pfs_catalog_tree_record(self, id);
        if (record->type == PFS_MEMBER_FOLDER) {
            record->offset = next;
            next += record->size;
        }
        if (id > 0 && is_shown(record))
            children[pfs_catalog_tree_record(self, record->parent)->offset + record->position] = id;
    }
}

static bool
needs_naming(PfsCatalogTree *self, const uint32_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const PfsRecord *record = pfs_catalog_tree_record(self, ids[i]);
        const char *name = pfs_catalog_tree_text(self, record->source_name);
        if ((record->flags & PFS_RECORD_DECODED) != 0 || (self->converted && pfs_name_is_sidecar(name)) ||
            (record->type == PFS_MEMBER_FOLDER &&
             pfs_catalog_tree_find(self, record->parent, name, false) != 0))
            return true;
    }
    return false;
}

static bool
name_folder(PfsCatalogTree *self, const uint32_t *ids, size_t count, GError **error)
{
    g_autoptr(PfsArena) arena = pfs_arena_new(self->spill_folder);
    PfsNameClaim *claims = pfs_arena_grow(arena, count * sizeof *claims, error);
    if (claims == nullptr)
        return false;
    for (size_t i = 0; i < count; i++) {
        const PfsRecord *record = pfs_catalog_tree_record(self, ids[i]);
        claims[i] = (PfsNameClaim){.source = pfs_catalog_tree_text(self, record->source_name),
                                   .folder = record->type == PFS_MEMBER_FOLDER,
                                   .decoded = (record->flags & PFS_RECORD_DECODED) != 0};
    }
    pfs_names_assign(&self->options, claims, count, self->converted);

    bool sound = true;
    for (size_t i = 0; i < count; i++) {
        g_autofree char *shown = claims[i].shown;
        PfsRecord *record = pfs_catalog_tree_record(self, ids[i]);
        if (claims[i].hidden)
            record->flags |= PFS_RECORD_GONE;
        if (shown != nullptr && sound)
            sound = pfs_catalog_tree_add_text(self, shown, strlen(shown), &record->name, error);
    }
    return sound;
}

static bool
name_folders(PfsCatalogTree *self, const uint32_t *children, GError **error)
{
    for (uint32_t id = 0; id < self->header.record_count; id++) {
        const PfsRecord *record = pfs_catalog_tree_record(self, id);
        if (record->type == PFS_MEMBER_FOLDER &&
            needs_naming(self, children + record->offset, record->size) &&
            !name_folder(self, children + record->offset, record->size, error))
            return false;
    }
    return true;
}

/* Other links are resolved by the stored texts, so a new text waits in `offset` and `size` until the end. */
static bool
retarget_links(PfsCatalogTree *self, GError **error)
{
    for (uint32_t id = 1; id < self->header.record_count; id++) {
        PfsRecord *record = pfs_catalog_tree_record(self, id);
        if (record->type != PFS_MEMBER_SYMLINK || !is_shown(record))
            continue;
        g_auto(PfsLink) link = {};
        const PfsRecord *target = pfs_catalog_tree_record(self, resolve(self, record, &link));
        g_autofree char *text = pfs_link_text(
            &link, target->name != target->source_name ? pfs_catalog_tree_text(self, target->name) : nullptr);
        uint32_t place = record->detail;
        if (target->name != target->source_name &&
            !pfs_catalog_tree_add_text(self, text, strlen(text), &place, error))
            return false;
        record->offset = place;
        record->size = strlen(text);
    }
    return true;
}

static void
index_records(PfsCatalogTree *self, uint32_t *slots)
{
    uint32_t slot_count = self->header.slot_count;
    for (uint32_t id = 1; id < self->header.record_count; id++) {
        PfsRecord *record = pfs_catalog_tree_record(self, id);
        if (!is_shown(record))
            continue;
        if (record->type == PFS_MEMBER_SYMLINK) {
            record->detail = record->offset;
            record->detail_size = record->size;
        }
        pfs_catalog_tree_record(self, record->original)->links++;
        const char *name = pfs_catalog_tree_text(self, record->name);
        uint32_t hash = pfs_catalog_hash(self->header.seed, record->parent, name, strlen(name));
        uint32_t place = pfs_catalog_slot(hash, slot_count);
        while (slots[place] != 0)
            place = (place + 1) % slot_count;
        slots[place] = id;
    }
}

PfsSource *
pfs_catalog_tree_finish(PfsCatalogTree *self, GError **error)
{
    PfsCatalogHeader *header = &self->header;
    header->child_count = header->record_count - 1;
    header->slot_count = header->record_count + header->record_count / 2;
    g_autoptr(PfsArena) children = pfs_arena_new(self->spill_folder);
    g_autoptr(PfsArena) slots = pfs_arena_new(self->spill_folder);
    if (pfs_arena_grow(children, header->child_count * sizeof(uint32_t), error) == nullptr ||
        pfs_arena_grow(slots, header->slot_count * sizeof(uint32_t), error) == nullptr)
        return nullptr;

    drop_replaced(self);
    mark_decoded(self);
    group_children(self, (uint32_t *)children->data);
    if (!name_folders(self, (uint32_t *)children->data, error) || !retarget_links(self, error))
        return nullptr;
    g_clear_pointer(&self->by_source_name, pfs_arena_unref);
    group_children(self, (uint32_t *)children->data); /* again, without the hidden sidecars */
    index_records(self, (uint32_t *)slots->data);

    PfsJoin *join = pfs_join_new();
    pfs_join_add_bytes(join, g_bytes_new(header, sizeof *header));
    PfsArena *parts[] = {self->records, children, slots, self->heap};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        pfs_arena_relax(parts[i]);
        pfs_join_add(join, &parts[i]->source, 0, parts[i]->source.size);
    }
    return pfs_join_finish(join);
}
