#include "fs/reshape/flat.h"

#include "fs/reshape/flatten.h"
#include "fs/reshape/wrapper.h"

/* It wraps its first input. */
typedef struct {
    PfsWrapper wrapper;
    char *name; /* under which its parent knows its inputs, or nullptr if there is only the first */

    /* Guards the rest. It is held while archives are scanned, and while the parent's is taken. */
    pthread_mutex_t lock;
    PfsFlattened *current;
    PfsKey fingerprint;
    gint64 expiry;
} Flat;

typedef struct {
    PfsListing listing;
    Flat *folder;
    PfsFlattened *flattened;
} Listing;

static PfsNode *flat_get(PfsEntry parent, PfsEntry inner, const char *name);
static PfsFlattened *get_current(Flat *self, PfsFreshness freshness, GError **error);

static GArray *
find_inputs(Flat *self, GError **error)
{
    const PfsNode *node = &self->wrapper.node;
    if (self->name == nullptr) {
        GArray *only = pfs_flat_inputs_new();
        pfs_flat_inputs_add(only, self->wrapper.inner, "", false);
        return only;
    }
    g_autoptr(PfsFlattened) parent = get_current((Flat *)node->parent.node, PFS_LIST_RECENT, error);
    if (parent == nullptr)
        return nullptr;
    GArray *found = g_hash_table_lookup(parent->subfolders, self->name);
    /* The kernel has checked the permissions of the first input. */
    if (found != nullptr && (!node->view->options->allow_other ||
                             pfs_entry_serial(g_array_index(found, PfsFlatInput, 0).folder) ==
                                 pfs_entry_serial(self->wrapper.inner)))
        return g_array_ref(found);
    pfs_set_fault(error, ESTALE, "%s was removed or replaced", self->name);
    return nullptr;
}

/* Under allow_other, the permissions of a folder decide which archives are opened into it. */
static PfsKey
add_input(PfsKey key, const PfsFlatInput *input, const PfsNameTable *snapshot)
{
    PfsAttr attr = {};
    if (input->folder.node->view->options->allow_other) /* failing, it only makes the key differ */
        pfs_ignore(pfs_entry_stat(input->folder, &attr, nullptr));
    key = pfs_key_add_numbers(pfs_key_add_text(key, input->prefix), input->skipped, attr.stat.st_ctim.tv_sec,
                              attr.stat.st_ctim.tv_nsec);
    for (unsigned i = 0; i < snapshot->items->len; i++)
        key = pfs_key_add_counted(key, pfs_name_table_at(snapshot, i));
    return key;
}

static bool
refresh(Flat *self, GError **error)
{
    g_autoptr(GArray) inputs = find_inputs(self, error);
    if (inputs == nullptr)
        return false;
    gint64 start = g_get_monotonic_time();
    g_autoptr(GPtrArray) snapshots = g_ptr_array_new_with_free_func((GDestroyNotify)pfs_name_table_unref);
    PfsKey fingerprint = {0, 0};
    bool any_torn = false;
    for (unsigned i = 0; i < inputs->len; i++) {
        const PfsFlatInput *input = &g_array_index(inputs, PfsFlatInput, i);
        bool torn;
        PfsNameTable *snapshot = pfs_snapshot_take(input->folder, &torn, error);
        if (snapshot == nullptr)
            return false;
        any_torn |= torn;
        g_ptr_array_add(snapshots, snapshot);
        fingerprint = add_input(fingerprint, input, snapshot);
    }
    gint64 life = pfs_snapshot_life(start);
    bool changed = self->current == nullptr || !pfs_key_same(fingerprint, self->fingerprint);
    if (changed || any_torn || self->current->torn || !self->current->complete) {
        PfsFlattened *fresh = pfs_flatten(inputs, snapshots, self->current, error);
        if (fresh == nullptr)
            return false;
        fresh->torn |= any_torn;
        g_clear_pointer(&self->current, pfs_flattened_unref);
        self->current = fresh;
        self->fingerprint = fingerprint;
    }
    self->expiry =
        self->current->torn ? 0 : g_get_monotonic_time() + (changed ? life : pfs_snapshot_life(start));
    return true;
}

static PfsFlattened *
get_current(Flat *self, PfsFreshness freshness, GError **error)
{
    PFS_LOCKED(&self->lock);
    return pfs_snapshot_is_fresh(self->expiry, freshness) || refresh(self, error)
               ? pfs_flattened_ref(self->current)
               : nullptr;
}

static void
wrap_subfolder(Flat *self, PfsChild *child)
{
    g_auto(PfsEntry) inner = child->entry;
    bool alone = inner.node->ops->shows_origin && pfs_flat_leaves_alone(child->name);
    child->entry =
        (PfsEntry){flat_get((PfsEntry){&self->wrapper.node, 0}, inner, alone ? nullptr : child->name), 0};
}

static bool
make_child(Flat *self, const PfsCounted *counted, PfsChild *child, GError **error)
{
    if (!pfs_counted_child(counted, child, error))
        return false;
    if (S_ISDIR(counted->type))
        wrap_subfolder(self, child);
    return true;
}

static bool
listing_get(PfsListing *listing, uint32_t position, PfsChild *child, GError **error)
{
    Listing *self = (Listing *)listing;
    return make_child(self->folder, pfs_name_table_at(self->flattened->children, position), child, error);
}

static uint32_t
listing_position_after(PfsListing *listing, uint64_t cookie)
{
    return pfs_name_table_position_after(((Listing *)listing)->flattened->children, cookie);
}

static void
listing_destroy(PfsListing *listing)
{
    Listing *self = (Listing *)listing;
    pfs_flattened_unref(self->flattened);
    pfs_node_unref(&self->folder->wrapper.node);
    g_free(self);
}

static bool
listing_is_torn(PfsListing *listing, [[maybe_unused]] PfsNameTest matters)
{
    return ((Listing *)listing)->flattened->torn;
}

static PfsListing *
flat_list(PfsNode *node, [[maybe_unused]] uint32_t member, PfsFreshness freshness, GError **error)
{
    static const PfsListingOps ops = {listing_get, listing_position_after, listing_destroy, listing_is_torn};
    PfsFlattened *flattened = get_current((Flat *)node, freshness, error);
    if (flattened == nullptr)
        return nullptr;
    Listing *listing = g_new(Listing, 1);
    *listing =
        (Listing){{&ops, flattened->children->items->len, false}, (Flat *)pfs_node_ref(node), flattened};
    return &listing->listing;
}

/* Passing through a folder to a source folder in it waits for no scan. */
static bool
find_source_folder(Flat *self, const char *name, PfsChild *child)
{
    PfsNode *inner = self->wrapper.inner.node;
    if (inner->ops->shows_origin && pfs_flat_leaves_alone(name) &&
        inner->ops->lookup(inner, 0, name, child, nullptr) && S_ISDIR(child->attr.stat.st_mode)) {
        wrap_subfolder(self, child);
        return true;
    }
    pfs_child_clear(child);
    return false;
}

static bool
flat_lookup(PfsNode *node, [[maybe_unused]] uint32_t member, const char *name, PfsChild *child,
            GError **error)
{
    Flat *self = (Flat *)node;
    if (find_source_folder(self, name, child))
        return true;
    g_autoptr(PfsFlattened) flattened = get_current(self, PFS_LIST_RECENT, error);
    if (flattened == nullptr)
        return false;
    const PfsCounted *found = pfs_name_table_find(flattened->children, name);
    if (found != nullptr)
        return make_child(self, found, child, error);
    PfsEntry inner = self->wrapper.inner;
    return inner.node->ops->lookup(inner.node, inner.member, name, child, error) &&
           (child->as_stored || pfs_fault(error, ENOENT, "%s", name));
}

static void
flat_clear(PfsNode *node)
{
    Flat *self = (Flat *)node;
    g_clear_pointer(&self->current, pfs_flattened_unref);
    g_free(self->name);
    pfs_wrapper_clear(node);
}

static PfsNode *
flat_get(PfsEntry parent, PfsEntry inner, const char *name)
{
    static const PfsNodeOps ops = {.stat = pfs_wrapper_stat,
                                   .list = flat_list,
                                   .lookup = flat_lookup,
                                   .member_path = pfs_wrapper_path,
                                   .clear = flat_clear};
    g_autofree char *kind = g_strdup_printf("flat %" G_GUINT64_FORMAT " %s",
                                            name != nullptr ? parent.node->number : 0, name ? name : "");
    PfsKey key = pfs_wrapper_key(inner, kind);
    PfsNode *known = pfs_node_find(inner.node->view, key);
    if (known != nullptr)
        return known;
    Flat *self = pfs_wrapper_new(sizeof *self, &ops, key, parent, inner);
    self->name = g_strdup(name);
    pthread_mutex_init(&self->lock, nullptr);
    return pfs_node_publish(&self->wrapper.node);
}

PfsNode *
pfs_flat_root(PfsEntry inner)
{
    return flat_get((PfsEntry){}, inner, nullptr);
}
