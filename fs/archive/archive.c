#include "fs/archive/archive.h"

#include "decode/scan/guess.h"
#include "fs/archive/growing.h"
#include "fs/archive/member_node.h"
#include "fs/archive/owners.h"
#include "fs/archive/watch.h"
#include "fs/tree/access.h"
#include "fs/tree/names.h"
#include "fs/tree/plain.h"

/* The cookies below this are for "." and "..". */
constexpr int FIRST_COOKIE = 3;
constexpr int MAX_SUCCESSOR_PATH = 512;
constexpr GTimeSpan CHECK_INTERVAL = 100 * G_TIME_SPAN_MILLISECOND;

typedef struct {
    PfsListing listing;
    PfsPacked *packed;
    PfsRecord folder;
} Listing;

static const PfsCatalog *
catalog_of(const PfsPacked *self)
{
    return &self->archive->catalog;
}

static bool
describe(PfsPacked *self, uint32_t member, const PfsRecord *record, PfsAttr *attr, GError **error)
{
    PfsEntry entry = {&self->node, member};
    mode_t type = record->type == PFS_MEMBER_FOLDER    ? S_IFDIR
                  : record->type == PFS_MEMBER_SYMLINK ? S_IFLNK
                                                       : S_IFREG;
    if ((record->flags & PFS_RECORD_IMPLIED) != 0)
        pfs_packed_attr(entry, type | pfs_access_mode(self->mode, true), self->mtime, attr);
    else
        pfs_packed_attr(entry, type | record->mode,
                        (struct timespec){record->mtime, record->mtime_nanoseconds}, attr);
    if (type != S_IFDIR)
        pfs_attr_set_size(attr, record->size);
    attr->stat.st_nlink = MAX(record->links, 1);
    return pfs_owners_apply(self, member, attr, error);
}

static bool
archive_stat(PfsNode *node, uint32_t member, PfsAttr *attr, GError **error)
{
    PfsPacked *self = (PfsPacked *)node;
    if (self->growing != nullptr)
        return pfs_growing_stat(self->growing, attr, error);
    if (member == 0)
        return pfs_packed_ops.stat(node, 0, attr, error) &&
               (self->id == 0 || pfs_owners_apply((PfsPacked *)node->parent.node, self->id, attr, error));
    PfsRecord record;
    return pfs_catalog_record(catalog_of(self), member, &record, error) &&
           describe(self, member, &record, attr, error);
}

static bool
read_record(PfsPacked *self, uint32_t member, PfsMemberType type, int otherwise, PfsRecord *record,
            GError **error)
{
    if (self->archive != nullptr && !pfs_catalog_record(catalog_of(self), member, record, error))
        return false;
    return (self->archive != nullptr && record->type == type) ||
           pfs_fault(error, otherwise, "%s", self->name);
}

static bool
archive_read(PfsNode *node, uint32_t member, void *buffer, size_t length, uint64_t offset, size_t *count,
             GError **error)
{
    PfsPacked *self = (PfsPacked *)node;
    if (self->growing != nullptr)
        return pfs_growing_read(self->growing, buffer, length, offset, count, error);
    if (self->archive == nullptr)
        return pfs_packed_ops.read(node, 0, buffer, length, offset, count, error);
    PfsRecord record;
    if (!read_record(self, member, PFS_MEMBER_FILE, EISDIR, &record, error) ||
        !pfs_read_range(self->layers.bytes, record.offset, record.size, buffer, length, offset, count, error))
        return false;
    pfs_stream_note_taken(self->layers.layer, record.offset + offset, *count);
    return true;
}

static char *
archive_read_link(PfsNode *node, uint32_t member, GError **error)
{
    PfsPacked *self = (PfsPacked *)node;
    PfsRecord record;
    if (!read_record(self, member, PFS_MEMBER_SYMLINK, EINVAL, &record, error))
        return nullptr;
    g_autoptr(GBytes) text = pfs_catalog_detail(catalog_of(self), &record, error);
    return text != nullptr ? g_strdup(g_bytes_get_data(text, nullptr)) : nullptr;
}

static bool
archive_place(PfsNode *node, uint32_t member, uint32_t *folder, uint64_t *cookie)
{
    PfsRecord record;
    if (!pfs_catalog_record(catalog_of((PfsPacked *)node), member, &record, nullptr))
        return false;
    *folder = record.parent;
    *cookie = (uint64_t)record.position + FIRST_COOKIE;
    return true;
}

static bool
is_stale(PfsPacked *self)
{
    const PfsArchive *archive = self->archive;
    return archive != nullptr &&
           (archive->stale ||
            (g_get_monotonic_time() - archive->checked > CHECK_INTERVAL && pfs_packed_check_stale(self)));
}

/* What has this folder's path by now. Once the source has changed, lookups and listings answer from there,
 * for a process that stands inside. */
static bool
find_successor(PfsPacked *self, uint32_t member, PfsChild *successor, GError **error)
{
    /* The kernel checked the old version's permissions. And each folder above costs stack. */
    g_autofree char *path = pfs_entry_source_path((PfsEntry){&self->node, member});
    if (self->node.view->options->allow_other || strlen(path) > MAX_SUCCESSOR_PATH)
        return pfs_fault(error, ESTALE, "%s has changed", path);
    if (member == 0)
        return pfs_entry_lookup(self->node.parent, self->shown, successor, error);
    PfsRecord record;
    char name[NAME_MAX + 1];
    return pfs_catalog_record(catalog_of(self), member, &record, error) &&
           pfs_catalog_name(catalog_of(self), record.name, name, error) &&
           pfs_entry_lookup((PfsEntry){&self->node, record.parent}, name, successor, error);
}

static bool
make_child(PfsPacked *self, uint32_t id, const PfsRecord *record, const char *name, bool as_stored,
           PfsChild *child, GError **error)
{
    PfsEntry entry = {&self->node, record->original};
    pfs_child_init(child, name, as_stored ? 0 : (uint64_t)record->position + FIRST_COOKIE,
                   pfs_entry_inode(entry), 0);
    child->as_stored = as_stored;
    child->lasting = !as_stored && pfs_watch_add(self);
    PfsRecord original = *record;
    if (record->original != id && !pfs_catalog_record(catalog_of(self), record->original, &original, error))
        return false;
    if (pfs_member_needs_node(self, record))
        return pfs_member_node_get(self, id, record, original.links, child, error);
    if (!describe(self, record->original, &original, &child->attr, error))
        return false;
    child->entry = pfs_entry_copy(entry);
    child->ready = true;
    return true;
}

/* Finds the decoded member that has this name in the archive. The catalog knows it by the name that it shows.
 */
static bool
find_original(PfsPacked *self, uint32_t folder, const char *name, uint32_t *id, PfsRecord *record,
              GError **error)
{
    const PfsViewOptions *options = &self->archive->options;
    for (unsigned number = 0; pfs_name_is_decodable(options, name); number++) {
        g_autofree char *shown = pfs_name_choice(options, name, number);
        char source[NAME_MAX + 1];
        if (!pfs_catalog_find(catalog_of(self), folder, shown, id, record, error) ||
            !pfs_catalog_name(catalog_of(self), record->source_name, source, error))
            return false;
        if (record->type == PFS_MEMBER_FILE && strcmp(source, name) == 0)
            return true;
    }
    return pfs_fault(error, ENOENT, "%s", name);
}

static bool
archive_lookup(PfsNode *node, uint32_t member, const char *name, PfsChild *child, GError **error)
{
    PfsPacked *self = (PfsPacked *)node;
    if (is_stale(self)) {
        g_auto(PfsChild) successor = {};
        bool found = find_successor(self, member, &successor, error) &&
                     pfs_entry_lookup(successor.entry, name, child, error);
        child->lasting = false;
        return found;
    }
    if (self->archive == nullptr)
        return pfs_fault(error, ENOTDIR, "%s", self->name);
    uint32_t id;
    PfsRecord record;
    g_autoptr(GError) cause = nullptr;
    bool shown = pfs_catalog_find(catalog_of(self), member, name, &id, &record, &cause);
    if (!shown && cause->code != ENOENT)
        return pfs_pass_on(error, &cause);
    return (shown || find_original(self, member, name, &id, &record, error)) &&
           make_child(self, id, &record, name, !shown, child, error);
}

static bool
listing_get(PfsListing *listing, uint32_t position, PfsChild *child, GError **error)
{
    Listing *self = (Listing *)listing;
    const PfsCatalog *catalog = catalog_of(self->packed);
    uint32_t id;
    PfsRecord record;
    char name[NAME_MAX + 1];
    return pfs_catalog_child(catalog, &self->folder, position, &id, error) &&
           pfs_catalog_record(catalog, id, &record, error) &&
           pfs_catalog_name(catalog, record.name, name, error) &&
           make_child(self->packed, id, &record, name, false, child, error);
}

static uint32_t
listing_position_after(PfsListing *listing, uint64_t cookie)
{
    return cookie < FIRST_COOKIE ? 0 : MIN(cookie - FIRST_COOKIE + 1, listing->count);
}

static void
listing_destroy(PfsListing *listing)
{
    pfs_node_unref(&((Listing *)listing)->packed->node);
    g_free(listing);
}

static PfsListing *
archive_list(PfsNode *node, uint32_t member, PfsFreshness freshness, GError **error)
{
    static const PfsListingOps ops = {listing_get, listing_position_after, listing_destroy, nullptr};
    PfsPacked *self = (PfsPacked *)node;
    if (is_stale(self)) {
        g_auto(PfsChild) successor = {};
        PfsListing *listing = find_successor(self, member, &successor, error)
                                  ? pfs_entry_list(successor.entry, freshness, error)
                                  : nullptr;
        if (listing != nullptr)
            listing->lasting = false;
        return listing;
    }
    PfsRecord folder;
    if (!read_record(self, member, PFS_MEMBER_FOLDER, ENOTDIR, &folder, error))
        return nullptr;
    Listing *listing = g_new(Listing, 1);
    *listing = (Listing){{&ops, folder.size, pfs_watch_add(self)}, (PfsPacked *)pfs_node_ref(node), folder};
    return &listing->listing;
}

static bool
decoded_seek(PfsNode *node, int whence, uint64_t *offset, GError **error)
{
    const PfsPacked *self = (PfsPacked *)node;
    if (self->growing == nullptr)
        return pfs_packed_ops.seek(node, whence, offset, error);
    if (whence == SEEK_HOLE)
        *offset = pfs_growing_size(self->growing);
    return true;
}

static PfsVerdict
decoded_verdict(PfsNode *node)
{
    const PfsPacked *self = (PfsPacked *)node;
    return self->growing != nullptr ? pfs_growing_verdict(self->growing) : pfs_packed_ops.verdict(node);
}

static bool
decoded_text_flags(PfsNode *node, uint8_t *flags)
{
    return ((PfsPacked *)node)->growing == nullptr && pfs_packed_ops.text_flags(node, flags);
}

static bool
decoded_is_stale(PfsNode *node)
{
    const PfsPacked *self = (PfsPacked *)node;
    return self->growing != nullptr ? pfs_growing_is_stale(self->growing) : pfs_packed_ops.is_stale(node);
}

static void
decoded_clear(PfsNode *node)
{
    PfsPacked *self = (PfsPacked *)node;
    if (self->growing != nullptr)
        pfs_growing_free(self->growing);
    pfs_packed_ops.clear(node);
}

static PfsNodeOps filled_ops;

static void
fill_ops(void)
{
    filled_ops = pfs_packed_ops;
    filled_ops.stat = archive_stat;
    filled_ops.read = archive_read;
    filled_ops.list = archive_list;
    filled_ops.lookup = archive_lookup;
    filled_ops.read_link = archive_read_link;
    filled_ops.place = archive_place;
    filled_ops.seek = decoded_seek;
    filled_ops.verdict = decoded_verdict;
    filled_ops.text_flags = decoded_text_flags;
    filled_ops.is_stale = decoded_is_stale;
    filled_ops.clear = decoded_clear;
}

static const PfsNodeOps *
decoded_ops(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_ops);
    return &filled_ops;
}

/* The inode number outlasts a rename that keeps the suffixes. Hard links to an archive get one each, because
 * a folder cannot have two names. */
static uint64_t
inode_seed(const PfsView *view, const char *path, const PfsStamp *stamp)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash != nullptr ? slash + 1 : path;
    bool archive = false;
    const char *suffixes = name + pfs_name_stem(view->options, name, &archive);
    PfsKey file = pfs_key_of_source(view, path, stamp);
    return pfs_key_add_text(file, archive && stamp->links > 1 ? path : suffixes).high;
}

/* Makes the node of a source file or a set of pieces. It takes over the layers. `earlier` is as
 * pfs_growing_find() gave it. */
static PfsNode *
publish_source(PfsKey key, PfsFile *origin, PfsEntry parent, const char *shown, const char *name,
               PfsLayers layers, const PfsSuffix *content, PfsNode *earlier)
{
    const PfsViewOptions *options = parent.node->view->options;
    layers.budget = pfs_options_size_limit(options, layers.bytes->size);
    layers.by_content = pfs_name_leaves_it_to_content(options, name);
    layers.has_acl = options->owners && options->allow_other && pfs_access_may_have_acl(origin);
    PfsPacked *self = pfs_packed_new(decoded_ops(), key, origin, parent, shown, name, layers);
    self->follower = &pfs_growth_follower;
    self->mode = origin->stamp.mode & 07777;
    self->mtime = layers.joined != nullptr ? layers.joined->mtime : origin->stamp.mtime;
    PfsNode *growing = earlier != nullptr ? pfs_growing_succeed(self, earlier) : nullptr;
    if (growing != nullptr)
        return growing;
    if (content != nullptr)
        pfs_layers_start_as(&self->layers, &self->node, self->name, content);
    else
        pfs_layers_start(&self->layers, &self->node, self->name, nullptr, nullptr);
    return pfs_node_publish(&self->node);
}

PfsNode *
pfs_decoded_file_get_as(PfsView *view, PfsEntry parent, const char *shown, const char *path, bool follow,
                        const PfsStamp *stamp, const PfsSuffix *content)
{
    /* Another host sees other inode numbers, so only the node's key has them. */
    PfsKey stored_key = pfs_key_add_version(pfs_key_add_text((PfsKey){}, path), stamp);
    PfsKey key = pfs_key_add_numbers(pfs_key_of_source(view, path, stamp), stored_key.low, stored_key.high);
    key.high = inode_seed(view, path, stamp);
    g_autoptr(PfsNode) earlier = nullptr;
    PfsNode *known = pfs_growing_find(view, key, path, stamp, &earlier);
    if (known != nullptr)
        return known;

    g_autoptr(PfsFile) origin = pfs_file_new(view->files, path, follow, stamp);
    PfsLayers layers = {.key = stored_key, .bytes = pfs_source_ref(&origin->source)};
    const char *slash = strrchr(path, '/');
    return publish_source(key, origin, parent, shown, slash != nullptr ? slash + 1 : path, layers, content,
                          earlier);
}

PfsNode *
pfs_decoded_set_get(PfsEntry parent, const char *shown, const char *folder_path, const PfsPieceSet *set,
                    GError **error)
{
    PfsView *view = parent.node->view;
    g_autoptr(PfsJoined) joined = pfs_joined_new(view, folder_path, set, error);
    PfsNode *known = joined != nullptr ? pfs_growing_find_set(view, joined->identity) : nullptr;
    if (joined == nullptr || known != nullptr)
        return known;
    g_autoptr(GError) refusal = nullptr;
    if (!pfs_joined_check(joined, view->options, &refusal) && !pfs_is_verdict(refusal)) {
        pfs_pass_on(error, &refusal);
        return nullptr;
    }
    PfsLayers layers = {
        .key = joined->key, .bytes = pfs_source_ref(&joined->source), .joined = pfs_joined_ref(joined)};
    if (refusal != nullptr)
        layers.verdict = (PfsVerdict){refusal->code, g_strdup(refusal->message)};
    return publish_source(joined->identity, joined->files->pdata[0], parent, shown, set->whole, layers,
                          nullptr, nullptr);
}

bool
pfs_entry_is_in_pieces(PfsEntry self)
{
    return self.node->ops == decoded_ops() && ((PfsPacked *)self.node)->layers.joined != nullptr;
}

void
pfs_child_learn_type(PfsChild *self)
{
    if (self->attr.stat.st_mode != 0 || self->entry.node == nullptr || self->entry.node->ops != decoded_ops())
        return;
    const PfsViewOptions *options = self->entry.node->view->options;
    const char *name = ((PfsPacked *)self->entry.node)->name;
    PfsSuffix suffix;
    if (!pfs_name_suffix(options, name, strlen(name), &suffix) || suffix.format == &pfs_format_any)
        pfs_ignore(pfs_child_await(self, nullptr));
}

PfsNode *
pfs_decoded_file_get(PfsView *view, PfsEntry parent, const char *shown, const char *path, bool follow,
                     const PfsStamp *stamp)
{
    return pfs_decoded_file_get_as(view, parent, shown, path, follow, stamp, nullptr);
}
