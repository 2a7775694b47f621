#include "fs/archive/lazy.h"

#include "fs/tree/access.h"

/* Up to this size, a scan takes little longer than an estimate would. */
constexpr uint64_t QUICK_INPUT = 64 << 10;

/* Dolphin looks for this in each folder that it draws, and its window stands still until it has the answer.
 */
#define FOLDER_SETTINGS ".directory"

static PfsEntry
real_entry(const PfsNode *node)
{
    return (PfsEntry){&((const PfsStandIn *)node)->packed->node, 0};
}

static bool
is_settled(PfsStandIn *self)
{
    return pfs_packed_ops.settle(&self->packed->node, PFS_EFFORT_PEEK, nullptr);
}

bool
pfs_stand_in_settle(PfsStandIn *self, GError **error)
{
    PfsPacked *packed = self->packed;
    if (!packed->settled) /* its caller may be gone by the time that the scan ends */
        pfs_node_keep(&packed->node);
    if (!pfs_packed_ops.settle(&packed->node, PFS_EFFORT_WAIT, error))
        return false;
    if (packed->growing != nullptr)
        return pfs_fault(error, pfs_verdict_errno(PFS_UNREADABLE_UNFINISHED), "%s", packed->name);
    PfsVerdict verdict = packed->layers.verdict;
    if (!pfs_layers_are_shown(&packed->layers, self->node.view->options))
        return pfs_fault(error, pfs_verdict_errno(verdict.kind), "%s", verdict.reason);
    bool is_archive = packed->archive != nullptr;
    return is_archive == self->estimate.is_archive ||
           pfs_fault(error, is_archive ? EISDIR : ENOTDIR, "%s", packed->name);
}

static bool
stand_in_stat(PfsNode *node, [[maybe_unused]] uint32_t member, PfsAttr *attr, [[maybe_unused]] GError **error)
{
    PfsStandIn *self = (PfsStandIn *)node;
    const PfsPacked *packed = self->packed;
    bool is_archive = self->estimate.is_archive;
    mode_t mode = is_archive ? S_IFDIR | pfs_access_mode(packed->mode, true) : S_IFREG | packed->mode;
    pfs_packed_attr((PfsEntry){node, 0}, mode, packed->mtime, attr);
    attr->lasting = false;
    if (is_archive)
        return true;
    /* One that proved damaged keeps its estimate, so that a program goes on to read, and fails. */
    if (is_settled(self) && pfs_stand_in_settle(self, nullptr))
        self->corrected = true;
    pfs_attr_set_size(attr, self->corrected ? packed->size : self->estimate.size);
    attr->stat.st_nlink = packed->links;
    return true;
}

/* The archive's own notices of change name its node and not this one, so nothing here is lasting. */
static PfsListing *
stand_in_list(PfsNode *node, [[maybe_unused]] uint32_t member, PfsFreshness freshness, GError **error)
{
    PfsListing *listing = pfs_stand_in_settle((PfsStandIn *)node, error)
                              ? pfs_entry_list(real_entry(node), freshness, error)
                              : nullptr;
    if (listing != nullptr)
        listing->lasting = false;
    return listing;
}

static bool
stand_in_lookup(PfsNode *node, [[maybe_unused]] uint32_t member, const char *name, PfsChild *child,
                GError **error)
{
    PfsStandIn *self = (PfsStandIn *)node;
    PfsNode *archive = &self->packed->node;
    if (strcmp(name, FOLDER_SETTINGS) == 0 && !is_settled(self))
        return pfs_fault(error, ENOENT, "%s", name);
    bool found = pfs_stand_in_settle(self, error) && archive->ops->lookup(archive, 0, name, child, error);
    child->lasting = false;
    return found;
}

/* A program that asks for holes is about to rely on the size. */
static bool
stand_in_seek(PfsNode *node, int whence, uint64_t *offset, GError **error)
{
    return pfs_stand_in_settle((PfsStandIn *)node, error) &&
           pfs_entry_seek(real_entry(node), whence, offset, error);
}

static PfsVerdict
stand_in_verdict(PfsNode *node)
{
    return pfs_entry_verdict(real_entry(node));
}

static char *
stand_in_path(PfsNode *node, [[maybe_unused]] uint32_t member)
{
    return pfs_entry_source_path(real_entry(node));
}

static bool
stand_in_is_stale(PfsNode *node)
{
    PfsNode *real = real_entry(node).node;
    return real->ops->is_stale(real);
}

static void
stand_in_clear(PfsNode *node)
{
    pfs_node_unref(real_entry(node).node);
}

/* A file is read through fs/archive/lazy_reader.h. */
static const PfsNodeOps stand_in_ops = {
    .stat = stand_in_stat,
    .list = stand_in_list,
    .lookup = stand_in_lookup,
    .seek = stand_in_seek,
    .verdict = stand_in_verdict,
    .member_path = stand_in_path,
    .is_stale = stand_in_is_stale,
    .clear = stand_in_clear,
};

PfsStandIn *
pfs_lazy_file(PfsEntry entry)
{
    PfsStandIn *self = (PfsStandIn *)entry.node;
    return entry.node->ops == &stand_in_ops && !self->estimate.is_archive ? self : nullptr;
}

/* It has the inode number of the node that it stands in for. */
static PfsKey
key_for(const PfsNode *packed)
{
    return (PfsKey){pfs_key_add_text(packed->key, "stand-in").low, packed->key.high};
}

static PfsNode *
make_stand_in(PfsPacked *packed)
{
    PfsNode *node = &packed->node;
    PfsEstimate estimate;
    if (!pfs_packed_estimate(packed, &estimate))
        return nullptr;
    PfsStandIn *self =
        pfs_node_new(sizeof *self, &stand_in_ops, node->view, key_for(node), node->origin, node->parent);
    self->packed = (PfsPacked *)pfs_node_ref(node);
    self->estimate = estimate;
    node->view->cache->counters.stand_ins++;
    return pfs_node_publish(&self->node);
}

bool
pfs_lazy_defers(const PfsChild *child)
{
    PfsNode *node = child->entry.node;
    if (pfs_packed_of(node) == nullptr || !node->view->options->lazy || child->entry.member != 0)
        return false;
    const PfsPacked *packed = (const PfsPacked *)node;
    bool has_stored_owner = packed->id != 0 && node->view->options->owners;
    /* Only the real node can follow a file that grows. */
    return packed->input_size > QUICK_INPUT && !has_stored_owner && packed->growing == nullptr &&
           (packed->settled || packed->id != 0 || !pfs_file_is_being_written(node->origin));
}

bool
pfs_lazy_stand_in(PfsChild *child)
{
    if (!pfs_lazy_defers(child))
        return false;
    PfsPacked *packed = (PfsPacked *)child->entry.node;
    g_autoptr(PfsNode) node = pfs_node_find(packed->node.view, key_for(&packed->node));
    /* A folder keeps its stand-in, or a process that stands in it would lose its path. */
    if (pfs_child_settle(child, PFS_EFFORT_PEEK, nullptr) &&
        (node == nullptr || packed->archive == nullptr || !((PfsStandIn *)node)->estimate.is_archive))
        return true;
    if (node == nullptr && (node = make_stand_in(packed)) == nullptr)
        return false;
    pfs_child_clear(child);
    child->entry = (PfsEntry){g_steal_pointer(&node), 0};
    child->lasting = false;
    return child->ready = pfs_entry_stat(child->entry, &child->attr, nullptr);
}

bool
pfs_lazy_await(PfsChild *child, GError **error)
{
    return pfs_lazy_stand_in(child) || pfs_child_await(child, error);
}
