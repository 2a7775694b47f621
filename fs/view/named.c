#include "fs/view/named.h"

#include "fs/archive/archive.h"
#include "fs/reshape/wrapper.h"
#include "fs/tree/content.h"
#include "fs/tree/folder.h"
#include "fs/tree/links.h"
#include "fs/tree/piece_sets.h"
#include "fs/tree/plain.h"

/* The cookies below this are for "." and "..". */
constexpr int FIRST_COOKIE = 3;

typedef struct {
    char *shown, *path;
    const char *name; /* the last name of the path, or empty for a folder */
    bool folder;
    bool by_content;
    bool in_set; /* it is a piece, and stands for its whole set */
} Item;

typedef struct {
    PfsWrapper wrapper;
    Item *items;
    uint32_t count;
    GHashTable *by_name;
} Named;

typedef struct {
    PfsListing listing;
    Named *folder;
} Listing;

static bool
make_set_child(Named *self, const Item *item, PfsChild *child, GError **error)
{
    PfsView *view = self->wrapper.node.view;
    PfsEntry folder = {&self->wrapper.node, 0};
    g_autoptr(PfsPieceSet) set = pfs_piece_set_around(view, item->path, &(bool){false});
    if (set == nullptr)
        return pfs_fault(error, ENOENT, "%s is no longer a piece of a set", item->path);
    bool archive;
    pfs_name_stem(view->options, set->whole, &archive);
    child->attr.stat.st_mode = archive ? 0 : S_IFREG;
    g_autofree char *folder_path = nullptr;
    pfs_path_split(item->path, &folder_path);
    PfsNode *node = pfs_decoded_set_get(folder, item->shown, folder_path, set, error);
    if (node != nullptr)
        pfs_child_set_node(child, node, folder);
    return node != nullptr;
}

static bool
make_child(Named *self, Item *item, PfsChild *child, GError **error)
{
    PfsView *view = self->wrapper.node.view;
    PfsEntry folder = {&self->wrapper.node, 0};
    bool archive;
    const char *name = item->name;
    bool decoded = name[pfs_name_stem(view->options, name, &archive)] != '\0';
    pfs_child_init(child, item->shown, item - self->items + FIRST_COOKIE, 0, 0);
    if (item->in_set)
        return make_set_child(self, item, child, error);
    PfsStamp stamp;
    if (!pfs_files_stamp(view->files, item->path, !item->folder, &stamp, error))
        return false;
    if (item->folder ? !S_ISDIR(stamp.mode) : !S_ISREG(stamp.mode))
        return pfs_fault(error, ENOENT, "%s was replaced", item->path);
    PfsSuffix content = {item->by_content ? pfs_content_format_of_named(view, item->path, &stamp) : nullptr,
                         0, true};
    archive |= content.format != nullptr;
    child->attr.stat.st_mode = item->folder ? S_IFDIR : archive ? 0 : S_IFREG;

    PfsNode *node;
    if (item->folder)
        node = pfs_folder_get(view, folder, item->path, &stamp);
    else if (content.format != nullptr)
        node = pfs_decoded_file_get_as(view, folder, item->shown, item->path, true, &stamp, &content);
    else if (decoded || view->cache->options.decode.charset != nullptr)
        node = pfs_decoded_file_get(view, folder, item->shown, item->path, true, &stamp);
    else
        node = pfs_plain_get(view, folder, item->path, true, &stamp, &child->attr);
    pfs_child_set_node(child, node, folder);
    child->ready = pfs_is_plain(node);
    return true;
}

static bool
listing_get(PfsListing *listing, uint32_t position, PfsChild *child, GError **error)
{
    Named *self = ((Listing *)listing)->folder;
    return make_child(self, &self->items[position], child, error);
}

static uint32_t
listing_position_after(PfsListing *listing, uint64_t cookie)
{
    return cookie < FIRST_COOKIE ? 0 : MIN(cookie - FIRST_COOKIE + 1, listing->count);
}

static void
listing_destroy(PfsListing *listing)
{
    pfs_node_unref(&((Listing *)listing)->folder->wrapper.node);
    g_free(listing);
}

static PfsListing *
named_list(PfsNode *node, [[maybe_unused]] uint32_t member, [[maybe_unused]] PfsFreshness freshness,
           [[maybe_unused]] GError **error)
{
    static const PfsListingOps ops = {listing_get, listing_position_after, listing_destroy, nullptr};
    Listing *listing = g_new(Listing, 1);
    *listing = (Listing){{&ops, ((Named *)node)->count, false}, (Named *)pfs_node_ref(node)};
    return &listing->listing;
}

static bool
named_lookup(PfsNode *node, [[maybe_unused]] uint32_t member, const char *name, PfsChild *child,
             GError **error)
{
    Named *self = (Named *)node;
    Item *item = g_hash_table_lookup(self->by_name, name);
    return item != nullptr ? make_child(self, item, child, error) : pfs_fault(error, ENOENT, "%s", name);
}

static void
named_clear(PfsNode *node)
{
    Named *self = (Named *)node;
    for (uint32_t i = 0; i < self->count; i++) {
        g_free(self->items[i].shown);
        g_free(self->items[i].path);
    }
    g_free(self->items);
    g_hash_table_unref(self->by_name);
    pfs_wrapper_clear(node);
}

/* One folder could not hold two sources of one name, so a second "app.log.gz" counts as "app~2.log.gz". The
 * result belongs to `taken`. */
static const char *
unique_name(const PfsViewOptions *options, const char *name, bool folder, GHashTable *taken)
{
    bool archive = false;
    size_t length = folder ? strlen(name) : pfs_name_stem(options, name, &archive);
    g_autofree char *stem = g_strndup(name, length);
    char *unique = g_strdup(name);
    for (unsigned number = 2; g_hash_table_contains(taken, unique); number++) {
        g_autofree char *tag = g_strdup_printf("%u", number);
        g_autofree char *tagged = pfs_name_tagged(stem, tag, 1, folder || archive);
        g_autofree char *whole = g_strconcat(tagged, name + length, nullptr);
        g_free(unique);
        unique = pfs_name_shortened(whole);
    }
    g_hash_table_add(taken, unique);
    return unique;
}

/* Whether the name does not say how to open the file, and `raw` does not ask to leave it alone. */
static bool
says_nothing(const PfsViewOptions *options, const char *name)
{
    for (char **suffix = options->raw; suffix != nullptr && *suffix != nullptr; suffix++) {
        if (pfs_has_suffix(name, strlen(name), *suffix))
            return false;
    }
    return !pfs_name_is_decodable(options, name);
}

PfsNode *
pfs_named_new(PfsView *view, const PfsSources *sources)
{
    static const PfsNodeOps ops = {.stat = pfs_wrapper_stat,
                                   .list = named_list,
                                   .lookup = named_lookup,
                                   .member_path = pfs_wrapper_path,
                                   .clear = named_clear};
    const PfsViewOptions *options = view->options;
    uint32_t count = g_strv_length(sources->paths);
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autofree PfsNameClaim *claims = g_new(PfsNameClaim, count);
    for (uint32_t i = 0; i < count; i++) {
        bool folder = sources->folder[i];
        g_autoptr(PfsPieceSet) set =
            folder ? nullptr : pfs_piece_set_around(view, sources->paths[i], &(bool){false});
        const char *name = set != nullptr ? set->whole : sources->names[i];
        claims[i] = (PfsNameClaim){.source = unique_name(options, name, folder, taken),
                                   .folder = folder,
                                   .decoded = !folder && pfs_name_is_decodable(options, name),
                                   .set = set != nullptr};
    }
    pfs_names_assign(options, claims, count, false);

    Named *self = pfs_wrapper_new(sizeof *self, &ops, pfs_wrapper_key(view->top_folder, "named"),
                                  (PfsEntry){}, view->top_folder);
    self->items = g_new(Item, count);
    self->count = count;
    self->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < count; i++) {
        Item *item = &self->items[i];
        *item = (Item){.shown = claims[i].shown != nullptr ? claims[i].shown : g_strdup(claims[i].source),
                       .path = g_strdup(sources->paths[i]),
                       .folder = sources->folder[i],
                       .in_set = claims[i].set,
                       .by_content = !sources->folder[i] && says_nothing(options, sources->names[i])};
        item->name = item->path + strlen(item->path) - strlen(sources->folder[i] ? "" : sources->names[i]);
        g_hash_table_insert(self->by_name, item->shown, item);
    }
    return pfs_node_publish(&self->wrapper.node);
}
