#include "fs/view/single.h"

#include "fs/archive/lazy.h"
#include "fs/tree/access.h"

/* Whether `lazy` can tell without a scan that the source, whose name does not say so, is no archive. */
static bool
is_lazy_file(PfsView *view, PfsListing *listing)
{
    g_auto(PfsChild) only = {};
    return view->options->lazy && pfs_listing_get(listing, 0, &only, nullptr) && pfs_lazy_stand_in(&only) &&
           pfs_lazy_file(only.entry) != nullptr;
}

/* The folder whose children the root shows. */
static bool
find_content(PfsView *view, PfsEntry *content, GError **error)
{
    g_autoptr(PfsListing) listing = pfs_entry_list(view->source_folder, PFS_LIST_RECENT, error);
    g_auto(PfsChild) only = {};
    if (listing == nullptr || !pfs_listing_get(listing, 0, &only, error))
        return false;
    if (only.attr.stat.st_mode == 0 && !is_lazy_file(view, listing)) {
        /* No client holds the archive's root, and without its members it would go. */
        if (only.entry.node->refs == 1)
            pfs_node_keep(only.entry.node);
        if (!pfs_child_settle(&only, PFS_EFFORT_WAIT, error))
            return false;
    }
    *content = pfs_entry_copy(S_ISDIR(only.attr.stat.st_mode) ? only.entry : view->source_folder);
    return true;
}

static PfsListing *
single_list(PfsNode *node, [[maybe_unused]] uint32_t member, PfsFreshness freshness, GError **error)
{
    g_auto(PfsEntry) content = {};
    PfsListing *listing =
        find_content(node->view, &content, error) ? pfs_entry_list(content, freshness, error) : nullptr;
    if (listing != nullptr)
        listing->lasting = false;
    return listing;
}

static bool
single_lookup(PfsNode *node, [[maybe_unused]] uint32_t member, const char *name, PfsChild *child,
              GError **error)
{
    g_auto(PfsEntry) content = {};
    bool found = find_content(node->view, &content, error) &&
                 content.node->ops->lookup(content.node, 0, name, child, error);
    child->lasting = false;
    return found;
}

static bool
single_stat(PfsNode *node, [[maybe_unused]] uint32_t member, PfsAttr *attr, [[maybe_unused]] GError **error)
{
    /* While the file is away, as when it is being replaced, the mount point must still answer. */
    PfsStamp stamp = node->origin->stamp;
    pfs_ignore(pfs_files_stamp(node->view->files, node->view->only, true, &stamp, nullptr));
    stamp.mode = S_IFDIR | pfs_access_mode(stamp.mode, true);
    pfs_attr_from_stamp(attr, (PfsEntry){node, 0}, &stamp);
    pfs_attr_set_size(attr, 0);
    return true;
}

PfsNode *
pfs_single_new(PfsView *view, const PfsStamp *stamp)
{
    static const PfsNodeOps ops = {.stat = single_stat, .list = single_list, .lookup = single_lookup};
    g_autoptr(PfsFile) origin = pfs_file_new(view->files, view->only, true, stamp);
    PfsKey key = pfs_key_add_text(view->source_folder.node->key, view->only);
    return pfs_node_publish(pfs_node_new(sizeof(PfsNode), &ops, view, key, origin, (PfsEntry){}));
}
