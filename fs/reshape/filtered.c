#include "fs/reshape/filtered.h"

#include "fs/archive/archive.h"
#include "fs/reshape/follow.h"
#include "fs/reshape/merge.h"
#include "fs/reshape/wrapper.h"

/* Merged files are listed last. */
constexpr uint64_t FIRST_MERGED_COOKIE = (uint64_t)INT64_MAX - PFS_PART_KINDS;

typedef struct {
    PfsWrapper wrapper;
    PfsMerger merger;
} Filtered;

typedef struct {
    PfsListing listing;
    Filtered *folder;
    PfsListing *inner;
    PfsMergePlan *plan; /* or nullptr */
} Listing;

static bool
leave_out(const PfsChild *child, GError **error)
{
    return pfs_fault(error, ENOENT, "%s", child->name);
}

static bool
is_unfinished(const PfsChild *child)
{
    return pfs_entry_verdict(child->entry).kind == PFS_UNREADABLE_UNFINISHED;
}

/* A file that cannot be examined is shown, so that its reader gets the errno. */
static bool
is_hidden_as_empty(const PfsViewOptions *options, PfsChild *child)
{
    mode_t mode = child->attr.stat.st_mode;
    return options->hide_empty && child->name[0] != '_' && (mode == 0 || S_ISREG(mode)) &&
           pfs_child_await(child, nullptr) && S_ISREG(child->attr.stat.st_mode) &&
           (child->attr.stat.st_size == 0 || is_unfinished(child));
}

static bool
may_be_merged(const PfsViewOptions *options, PfsChild *child)
{
    pfs_child_learn_type(child);
    return options->merge && S_ISREG(child->attr.stat.st_mode) && pfs_merge_takes_name(options, child->name);
}

/* A link whose target has lost its name becomes that file. One to a folder that is gone goes too. */
static bool
mend_link(const PfsViewOptions *options, PfsChild *link, GError **error)
{
    g_auto(PfsChild) target = {};
    bool plain_path;
    if (!pfs_link_follow(link->entry, &target, &plain_path))
        return true;
    bool moved = options->flat && !plain_path;
    if (is_hidden_as_empty(options, &target) || (moved && !S_ISREG(target.attr.stat.st_mode)))
        return leave_out(link, error);
    if (moved || may_be_merged(options, &target)) {
        pfs_child_clear(link);
        link->entry = pfs_entry_copy(target.entry);
        link->attr = target.attr;
        link->ready = target.ready;
    }
    return true;
}

/* Turns a child of the inner folder into one of this folder. */
static bool
sift(Filtered *self, PfsChild *child, GError **error)
{
    PfsNode *node = &self->wrapper.node;
    const PfsViewOptions *options = node->view->options;
    child->lasting = false;
    if (S_ISLNK(child->attr.stat.st_mode))
        return mend_link(options, child, error);
    if (is_hidden_as_empty(options, child))
        return leave_out(child, error);
    /* An archive has to be known as a folder before anyone settles it, or it would go unwrapped. */
    bool may_be_archive = child->attr.stat.st_mode == 0;
    if (may_be_archive && !pfs_child_await(child, error))
        return false;
    if (may_be_archive && options->merge && is_unfinished(child))
        return leave_out(child, error);
    if (!S_ISDIR(child->attr.stat.st_mode))
        return true;
    g_auto(PfsEntry) inner = child->entry;
    child->entry = (PfsEntry){pfs_filtered_get((PfsEntry){node, 0}, inner), 0};
    return true;
}

/* A file that came after the plan was made waits for the next plan: no row is ever shown twice. */
static bool
is_merged(const Filtered *self, const PfsMergePlan *plan, PfsChild *child)
{
    return may_be_merged(self->wrapper.node.view->options, child) &&
           !g_hash_table_contains(plan->apart, child->name);
}

static bool
merged_child(Filtered *self, const PfsCounted *merged, PfsChild *child, GError **error)
{
    bool found = pfs_counted_child(merged, child, error);
    child->cookie += FIRST_MERGED_COOKIE;
    return found && sift(self, child, error);
}

static bool
listing_get(PfsListing *listing, uint32_t position, PfsChild *child, GError **error)
{
    Listing *self = (Listing *)listing;
    if (position >= self->inner->count)
        return merged_child(
            self->folder, pfs_name_table_at(self->plan->merged, position - self->inner->count), child, error);
    if (!pfs_listing_get(self->inner, position, child, error))
        return false;
    if (self->plan != nullptr && is_merged(self->folder, self->plan, child))
        return leave_out(child, error);
    return sift(self->folder, child, error);
}

static uint32_t
listing_position_after(PfsListing *listing, uint64_t cookie)
{
    Listing *self = (Listing *)listing;
    if (cookie < FIRST_MERGED_COOKIE || self->plan == nullptr)
        return pfs_listing_position_after(self->inner, cookie);
    return self->inner->count +
           pfs_name_table_position_after(self->plan->merged, cookie - FIRST_MERGED_COOKIE);
}

static void
listing_destroy(PfsListing *listing)
{
    Listing *self = (Listing *)listing;
    pfs_listing_free(self->inner);
    g_clear_pointer(&self->plan, pfs_merge_plan_unref);
    pfs_node_unref(&self->folder->wrapper.node);
    g_free(self);
}

static PfsListing *
filtered_list(PfsNode *node, [[maybe_unused]] uint32_t member, PfsFreshness freshness, GError **error)
{
    static const PfsListingOps ops = {listing_get, listing_position_after, listing_destroy, nullptr};
    Filtered *self = (Filtered *)node;
    g_autoptr(PfsMergePlan) plan = nullptr;
    if (node->view->options->merge &&
        (plan = pfs_merger_plan(&self->merger, self->wrapper.inner, freshness, error)) == nullptr)
        return nullptr;
    PfsListing *inner =
        pfs_entry_list(self->wrapper.inner, plan != nullptr ? PFS_LIST_KNOWN : freshness, error);
    if (inner == nullptr)
        return nullptr;
    uint32_t count = inner->count + (plan != nullptr ? plan->merged->items->len : 0);
    Listing *listing = g_new(Listing, 1);
    *listing = (Listing){{&ops, count, false}, (Filtered *)pfs_node_ref(node), inner, g_steal_pointer(&plan)};
    return &listing->listing;
}

/* Only a name that merging could make or take waits for the plan. */
static bool
filtered_lookup(PfsNode *node, [[maybe_unused]] uint32_t member, const char *name, PfsChild *child,
                GError **error)
{
    Filtered *self = (Filtered *)node;
    const PfsViewOptions *options = node->view->options;
    PfsEntry inner = self->wrapper.inner;
    g_autoptr(PfsMergePlan) plan = nullptr;
    if (options->merge && g_str_has_prefix(name, PFS_MERGED_STEM)) {
        if ((plan = pfs_merger_plan(&self->merger, inner, PFS_LIST_RECENT, error)) == nullptr)
            return false;
        for (uint32_t i = 0; i < plan->merged->items->len; i++) {
            const PfsCounted *merged = pfs_name_table_at(plan->merged, i);
            if (strcmp(merged->item.name, name) == 0)
                return merged_child(self, merged, child, error);
        }
    }
    if (!inner.node->ops->lookup(inner.node, inner.member, name, child, error))
        return false;
    if (child->as_stored)
        return true;
    if (may_be_merged(options, child)) {
        if (plan == nullptr &&
            (plan = pfs_merger_plan(&self->merger, inner, PFS_LIST_RECENT, error)) == nullptr)
            return false;
        if (is_merged(self, plan, child))
            return leave_out(child, error);
    }
    return sift(self, child, error);
}

static void
filtered_clear(PfsNode *node)
{
    pfs_merger_clear(&((Filtered *)node)->merger);
    pfs_wrapper_clear(node);
}

PfsNode *
pfs_filtered_get(PfsEntry parent, PfsEntry inner)
{
    static const PfsNodeOps ops = {.stat = pfs_wrapper_stat,
                                   .list = filtered_list,
                                   .lookup = filtered_lookup,
                                   .member_path = pfs_wrapper_path,
                                   .clear = filtered_clear};
    PfsKey key = pfs_wrapper_key(inner, "filtered");
    PfsNode *known = pfs_node_find(inner.node->view, key);
    if (known != nullptr)
        return known;
    Filtered *self = pfs_wrapper_new(sizeof *self, &ops, key, parent, inner);
    pthread_mutex_init(&self->merger.lock, nullptr);
    return pfs_node_publish(&self->wrapper.node);
}
