#include "fs/view/union.h"

#include "fs/reshape/snapshot.h"
#include "fs/reshape/wrapper.h"
#include "fs/tree/names.h"

#define TAG "file"

/* It wraps its lowest layer. Only the root has a base, which is that layer and lists the others. */
typedef struct {
    PfsWrapper wrapper;
    bool has_base, folders_too;

    pthread_mutex_t lock; /* guards the rest; held while the layers are scanned and listed */
    GArray *layers;       /* of PfsEntry, lowest first; replaced, and never changed */
    PfsNameTable *names;  /* of Name, or nullptr */
    gint64 layers_expiry, names_expiry;
} Union;

typedef struct {
    PfsNameTableItem item;
    const char *displaced; /* for a tagged file, the name that a folder has taken; else nullptr */
    uint32_t layer;        /* the only one that has the name, or ALL */
} Name;

constexpr uint32_t ALL = UINT32_MAX;

typedef struct {
    PfsListing listing;
    Union *folder;
    GArray *layers;
    PfsNameTable *names;
} Listing;

static PfsNode *union_get(PfsEntry parent, GArray *layers);

static GArray *
layers_new(void)
{
    GArray *layers = g_array_new(false, false, sizeof(PfsEntry));
    g_array_set_clear_func(layers, (GDestroyNotify)pfs_entry_clear);
    return layers;
}

static void
add_layer(GArray *layers, PfsEntry entry)
{
    PfsEntry copy = pfs_entry_copy(entry);
    g_array_append_val(layers, copy);
}

/* Waits for the scan of an archive, which is a folder only if it is sound. */
static bool
await_type(PfsChild *child, GError **error)
{
    return child->ready || S_ISREG(child->attr.stat.st_mode) || pfs_child_await(child, error);
}

/* For a child of the base. */
static bool
is_layer(const Union *self, const PfsChild *child)
{
    return S_ISDIR(child->attr.stat.st_mode) &&
           (self->folders_too || S_ISREG(pfs_entry_origin(child->entry)->stamp.mode));
}

/* Passes over a child that has gone. One that cannot be examined fails the whole, which would else lack files
 * without a word. */
static bool
has_gone(GError **cause, GError **error)
{
    return (*cause)->code == ENOENT || pfs_pass_on(error, cause);
}

static bool
update_layers(Union *self, GError **error)
{
    if (!self->has_base || pfs_snapshot_is_fresh(self->layers_expiry, PFS_LIST_RECENT))
        return true;
    g_autoptr(PfsListing) listing = pfs_entry_list(self->wrapper.inner, PFS_LIST_RECENT, error);
    if (listing == nullptr)
        return false;
    gint64 start = g_get_monotonic_time();
    g_autoptr(GArray) layers = layers_new();
    add_layer(layers, self->wrapper.inner);
    for (uint32_t i = 0; i < listing->count; i++) {
        g_auto(PfsChild) child = {};
        g_autoptr(GError) cause = nullptr;
        if (!pfs_listing_get(listing, i, &child, &cause) || !await_type(&child, &cause)) {
            if (!has_gone(&cause, error))
                return false;
        } else if (is_layer(self, &child)) {
            add_layer(layers, child.entry);
        }
    }
    /* The first round waits for scans, which says nothing about what the next one costs. */
    gint64 life = pfs_snapshot_life(self->layers_expiry != 0 ? start : g_get_monotonic_time());
    g_array_unref(self->layers);
    self->layers = g_steal_pointer(&layers);
    self->layers_expiry = g_get_monotonic_time() + life;
    self->names_expiry = 0;
    return true;
}

static GArray *
current_layers(Union *self, GError **error)
{
    PFS_LOCKED(&self->lock);
    return update_layers(self, error) ? g_array_ref(self->layers) : nullptr;
}

/* Adds what one layer has under the name to `found`, an array of PfsChild. */
static bool
look_in(const Union *self, GArray *layers, uint32_t number, const char *name, GArray *found, GError **error)
{
    PfsEntry layer = g_array_index(layers, PfsEntry, number);
    bool in_base = self->has_base && number == 0;
    g_auto(PfsChild) child = {};
    g_autoptr(GError) cause = nullptr;
    if (!layer.node->ops->lookup(layer.node, layer.member, name, &child, &cause) ||
        (in_base && !await_type(&child, &cause)))
        return has_gone(&cause, error);
    if (!in_base || !is_layer(self, &child)) {
        g_array_append_val(found, child);
        child.entry.node = nullptr;
    }
    return true;
}

/* Gives the topmost file of that name with `file_only`. Otherwise folders come before files. `only` is as
 * Name.layer. */
static bool
resolve(Union *self, GArray *layers, uint32_t only, const char *name, bool file_only, PfsChild *child,
        GError **error)
{
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(PfsChild));
    g_array_set_clear_func(found, (GDestroyNotify)pfs_child_clear);
    for (uint32_t i = only == ALL ? 0 : only; i < layers->len && i <= only; i++) {
        if (!look_in(self, layers, i, name, found, error))
            return false;
    }
    g_autoptr(GArray) folders = layers_new();
    const PfsChild *chosen = nullptr;
    for (unsigned i = 0; i < found->len; i++) {
        PfsChild *candidate = &g_array_index(found, PfsChild, i);
        if ((found->len > 1 || file_only) && !await_type(candidate, error))
            return false;
        bool folder = S_ISDIR(candidate->attr.stat.st_mode);
        if (folder && !file_only)
            add_layer(folders, candidate->entry);
        /* An original that no listing shows must not hide a file that one does. */
        bool yields = candidate->as_stored && chosen != nullptr && !chosen->as_stored;
        if (folder ? !file_only : folders->len == 0 && !yields)
            chosen = candidate;
    }
    if (chosen == nullptr)
        return pfs_fault(error, ENOENT, "%s", name);
    *child = *chosen;
    child->lasting = false;
    if (folders->len > 1) {
        child->entry = (PfsEntry){union_get((PfsEntry){&self->wrapper.node, 0}, folders), 0};
        child->attr.stat.st_ino = pfs_entry_inode(child->entry);
        child->ready = false;
    } else {
        child->entry = pfs_entry_copy(chosen->entry);
    }
    return true;
}

/* Adds a layer's names to the table. `positions` maps each name in it to its position plus one. */
static bool
add_names(const Union *self, uint32_t number, PfsNameTable *names, GHashTable *positions, GError **error)
{
    g_autoptr(PfsListing) listing =
        pfs_entry_list(g_array_index(self->layers, PfsEntry, number), PFS_LIST_RECENT, error);
    for (uint32_t i = 0; listing != nullptr && i < listing->count; i++) {
        g_auto(PfsChild) child = {};
        g_autoptr(GError) cause = nullptr;
        if (!pfs_listing_get(listing, i, &child, &cause) && child.name[0] == '\0')
            return pfs_pass_on(error, &cause);
        unsigned position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, child.name));
        Name *name =
            position > 0 ? pfs_name_table_at(names, position - 1) : pfs_name_table_add(names, child.name);
        name->layer = position > 0 ? ALL : number;
        if (position == 0)
            g_hash_table_insert(positions, (char *)name->item.name, GUINT_TO_POINTER(names->items->len));
    }
    return listing != nullptr;
}

static bool
is_displaced(Union *self, const char *name)
{
    g_auto(PfsChild) file = {};
    g_auto(PfsChild) winner = {};
    return resolve(self, self->layers, ALL, name, true, &file, nullptr) && !file.as_stored &&
           resolve(self, self->layers, ALL, name, false, &winner, nullptr) &&
           S_ISDIR(winner.attr.stat.st_mode);
}

static void
add_displaced(Union *self, PfsNameTable *names, GHashTable *positions)
{
    for (uint32_t i = 0, count = names->items->len; i < count; i++) {
        Name name = *(Name *)pfs_name_table_at(names, i);
        if (name.layer != ALL || !is_displaced(self, name.item.name))
            continue;
        g_autofree char *tagged = pfs_name_first_free(positions, name.item.name, TAG, false, nullptr);
        Name *added = pfs_name_table_add(names, tagged);
        added->displaced = name.item.name;
        added->layer = ALL;
        g_hash_table_insert(positions, (char *)added->item.name, GUINT_TO_POINTER(names->items->len));
    }
}

static bool
update_names(Union *self, PfsFreshness freshness, GError **error)
{
    if (freshness == PFS_LIST_KNOWN && self->names_expiry != 0)
        return true;
    if (!update_layers(self, error))
        return false;
    if (pfs_snapshot_is_fresh(self->names_expiry, freshness))
        return true;
    gint64 start = g_get_monotonic_time();
    g_autoptr(PfsNameTable) names = pfs_name_table_new(sizeof(Name), nullptr);
    g_autoptr(GHashTable) positions = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < self->layers->len; i++) {
        if (!add_names(self, i, names, positions, error))
            return false;
    }
    add_displaced(self, names, positions);
    pfs_name_table_seal(names, self->names);
    g_clear_pointer(&self->names, pfs_name_table_unref);
    self->names = g_steal_pointer(&names);
    self->names_expiry = g_get_monotonic_time() + pfs_snapshot_life(start);
    return true;
}

static bool
make_child(Listing *self, const Name *name, PfsChild *child, GError **error)
{
    pfs_child_init(child, name->item.name, name->item.cookie, 0, 0);
    bool found = resolve(self->folder, self->layers, name->layer,
                         name->displaced != nullptr ? name->displaced : name->item.name,
                         name->displaced != nullptr, child, error);
    g_strlcpy(child->name, name->item.name, sizeof child->name);
    child->cookie = name->item.cookie;
    return found;
}

static bool
listing_get(PfsListing *listing, uint32_t position, PfsChild *child, GError **error)
{
    Listing *self = (Listing *)listing;
    return make_child(self, pfs_name_table_at(self->names, position), child, error);
}

static uint32_t
listing_position_after(PfsListing *listing, uint64_t cookie)
{
    return pfs_name_table_position_after(((Listing *)listing)->names, cookie);
}

static void
listing_destroy(PfsListing *listing)
{
    Listing *self = (Listing *)listing;
    pfs_name_table_unref(self->names);
    g_array_unref(self->layers);
    pfs_node_unref(&self->folder->wrapper.node);
    g_free(self);
}

static PfsListing *
union_list(PfsNode *node, [[maybe_unused]] uint32_t member, PfsFreshness freshness, GError **error)
{
    static const PfsListingOps ops = {listing_get, listing_position_after, listing_destroy, nullptr};
    Union *self = (Union *)node;
    PFS_LOCKED(&self->lock);
    if (!update_names(self, freshness, error))
        return nullptr;
    Listing *listing = g_new(Listing, 1);
    *listing = (Listing){{&ops, self->names->items->len, false},
                         (Union *)pfs_node_ref(node),
                         g_array_ref(self->layers),
                         pfs_name_table_ref(self->names)};
    return &listing->listing;
}

static bool
union_lookup(PfsNode *node, [[maybe_unused]] uint32_t member, const char *name, PfsChild *child,
             GError **error)
{
    /* Only a tagged name needs the list of all names. */
    if (strchr(name, '~') != nullptr) {
        g_autoptr(PfsListing) listing = union_list(node, 0, PFS_LIST_RECENT, error);
        if (listing == nullptr)
            return false;
        const Name *listed = pfs_name_table_find(((Listing *)listing)->names, name);
        if (listed != nullptr)
            return make_child((Listing *)listing, listed, child, error);
    }
    g_autoptr(GArray) layers = current_layers((Union *)node, error);
    return layers != nullptr && resolve((Union *)node, layers, ALL, name, false, child, error);
}

static void
union_clear(PfsNode *node)
{
    Union *self = (Union *)node;
    g_clear_pointer(&self->names, pfs_name_table_unref);
    g_array_unref(self->layers);
    pfs_wrapper_clear(node);
}

static Union *
union_new(PfsKey key, PfsEntry parent, GArray *layers)
{
    static const PfsNodeOps ops = {.stat = pfs_wrapper_stat,
                                   .list = union_list,
                                   .lookup = union_lookup,
                                   .member_path = pfs_wrapper_path,
                                   .clear = union_clear};
    Union *self = pfs_wrapper_new(sizeof *self, &ops, key, parent, g_array_index(layers, PfsEntry, 0));
    self->layers = g_array_ref(layers);
    pthread_mutex_init(&self->lock, nullptr);
    return self;
}

static PfsNode *
union_get(PfsEntry parent, GArray *layers)
{
    PfsEntry lowest = g_array_index(layers, PfsEntry, 0);
    PfsKey key = pfs_wrapper_key(lowest, "union");
    for (unsigned i = 1; i < layers->len; i++)
        key = pfs_key_add_numbers(key, pfs_entry_serial(g_array_index(layers, PfsEntry, i)));
    key = pfs_key_with_inode_of(key, lowest);
    PfsNode *known = pfs_node_find(lowest.node->view, key);
    return known != nullptr ? known : pfs_node_publish(&union_new(key, parent, layers)->wrapper.node);
}

PfsNode *
pfs_union_root(PfsEntry base, bool folders_too)
{
    g_autoptr(GArray) layers = layers_new();
    add_layer(layers, base);
    Union *self = union_new(pfs_wrapper_key(base, "union root"), (PfsEntry){}, layers);
    self->has_base = true;
    self->folders_too = folders_too;
    return pfs_node_publish(&self->wrapper.node);
}
