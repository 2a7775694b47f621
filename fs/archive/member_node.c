#include "fs/archive/member_node.h"

#include "fs/tree/names.h"

/* A member this small is scanned about as fast as the kernel could ask for it. */
constexpr uint64_t CHEAP_SIZE = 64 << 10;

bool
pfs_member_needs_node(const PfsPacked *archive, const PfsRecord *record)
{
    const unsigned special = PFS_RECORD_SPARSE | PFS_RECORD_REJECTED | PFS_RECORD_PACKED;
    return record->type == PFS_MEMBER_FILE &&
           ((record->flags & special) != 0 || archive->node.view->cache->options.decode.charset != nullptr);
}

/* Members are scanned only when asked for, so a running total would depend on the order of access. Instead
 * each gets a fixed part of what its archive has left: by size, or an equal one if that is more. */
static uint64_t
budget_share(const PfsPacked *archive, const PfsRecord *record)
{
    const PfsCatalogHeader *header = &archive->archive->catalog.header;
    uint64_t budget = archive->layers.budget;
    if ((record->flags & PFS_RECORD_PACKED) == 0 || record->size >= header->packed_size)
        return budget;
    double by_size = (double)(budget >> 1) * (double)record->size / (double)header->packed_size;
    return MAX(2 * (uint64_t)by_size, budget / MAX(header->packed_count, 1));
}

static PfsSource *
sparse_bytes(PfsSource *content, const PfsRecord *record, GBytes *map)
{
    size_t size;
    const PfsExtent *extents = g_bytes_get_data(map, &size);
    PfsJoin *join = pfs_join_new();
    uint64_t stored = record->offset;
    uint64_t end = 0;
    size_t count = size / sizeof *extents;
    for (const PfsExtent *extent = extents; extent < extents + count; extent++) {
        pfs_join_add(join, nullptr, 0, extent->offset - end);
        pfs_join_add(join, content, stored, extent->length);
        stored += extent->length;
        end = extent->offset + extent->length;
    }
    pfs_join_add(join, nullptr, 0, record->size - end);
    return pfs_join_finish(join);
}

static PfsLayers
first_layers(const PfsPacked *archive, const PfsRecord *record, GBytes *detail)
{
    const PfsLayers *outer = &archive->layers;
    bool sparse = (record->flags & PFS_RECORD_SPARSE) != 0;
    PfsLayers layers = {
        .key = pfs_key_add_numbers(outer->key, record->original),
        .bytes = sparse ? sparse_bytes(outer->bytes, record, detail)
                        : pfs_source_slice(outer->bytes, record->offset, record->size),
        .budget = budget_share(archive, record),
        .levels = outer->levels,
        .depth = outer->depth,
        .secret = outer->secret,
        .has_acl = outer->has_acl,
        .joined = outer->joined != nullptr ? pfs_joined_ref(outer->joined) : nullptr,
        .by_content = (record->flags & PFS_RECORD_GUESSED) != 0,
    };
    const char *text = g_bytes_get_data(detail, nullptr);
    if ((record->flags & PFS_RECORD_REJECTED) != 0 && g_bytes_get_size(detail) > 0)
        layers.verdict = (PfsVerdict){(uint8_t)text[0] % PFS_VERDICT_KINDS, g_strdup(text + 1)};
    else if (sparse && (record->flags & PFS_RECORD_DECODED) != 0 && record->size > layers.budget)
        layers.verdict = (PfsVerdict){
            PFS_UNREADABLE_LIMIT, g_strdup("the sparse member is larger than max_size and max_ratio allow")};
    return layers;
}

static PfsNode *
make_node(PfsPacked *archive, PfsKey key, uint32_t id, const PfsRecord *record, const PfsChild *child,
          const char *name, uint32_t links, GError **error)
{
    g_autoptr(GBytes) detail = pfs_catalog_detail(&archive->archive->catalog, record, error);
    if (detail == nullptr)
        return nullptr;
    PfsPacked *self = pfs_packed_new(archive->node.ops, key, archive->node.origin,
                                     (PfsEntry){&archive->node, record->parent}, child->name, name,
                                     first_layers(archive, record, detail));
    if (child->as_stored) {
        self->as_stored = true;
        self->layers.stem = 0;
        self->layers.converted = true;
    }
    self->id = id;
    self->links = MAX(links, 1);
    self->mode = record->mode;
    self->mtime = (struct timespec){record->mtime, record->mtime_nanoseconds};

    const PfsFormat *encoding = nullptr;
    g_autoptr(GBytes) parameters = nullptr;
    size_t size;
    const char *text = g_bytes_get_data(detail, &size);
    if ((record->flags & PFS_RECORD_ENCODED) != 0 && strlen(text) < size) {
        encoding = pfs_format_by_name(text);
        parameters = g_bytes_new(text + strlen(text) + 1, size - strlen(text) - 1);
    }
    pfs_layers_start(&self->layers, &self->node, self->name, encoding, parameters);
    if ((record->flags & PFS_RECORD_SPARSE) != 0 && self->layers.layer == nullptr &&
        self->layers.verdict.kind == PFS_SOUND)
        self->extents = g_steal_pointer(&detail);
    return pfs_node_publish(&self->node);
}

bool
pfs_member_node_get(PfsPacked *archive, uint32_t id, const PfsRecord *record, uint32_t links, PfsChild *child,
                    GError **error)
{
    PfsView *view = archive->node.view;
    char name[NAME_MAX + 1];
    if (!pfs_catalog_name(&archive->archive->catalog, record->source_name, name, error))
        return false;
    /* Hard links share a node if they are decoded alike, but a folder cannot have two names. */
    bool is_archive = false;
    const char *suffixes =
        child->as_stored ? nullptr : name + pfs_name_stem(&archive->archive->options, name, &is_archive);
    is_archive |= (record->flags & PFS_RECORD_GUESSED) != 0;
    PfsKey key =
        pfs_key_add_numbers(archive->node.key, is_archive ? id : record->original, archive->layers.key.low);
    key = pfs_key_add_text(key, suffixes);
    if (!is_archive && !child->as_stored && links <= 1 && record->original == id)
        key = pfs_key_with_inode_of(key, (PfsEntry){&archive->node, id});

    PfsNode *node = pfs_node_find(view, key);
    if (node == nullptr)
        node = make_node(archive, key, id, record, child, name, is_archive ? 1 : links, error);
    if (node == nullptr)
        return false;
    pfs_child_set_node(child, node, (PfsEntry){&archive->node, record->parent});
    child->attr.stat.st_mode = is_archive ? 0 : S_IFREG;
    child->cheap = record->size <= CHEAP_SIZE && !is_archive;
    return true;
}
