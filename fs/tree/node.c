/* The table of live nodes, and the ids by which a client holds them. */
#include "fs/tree/node.h"

#include <stdatomic.h>

constexpr int ROOT_ID = 1;

/* What a node takes beside its struct: its origin, its names, its places in the tables, and the allocator's
 * share. */
constexpr int NODE_OVERHEAD = 416;
/* This many are kept however short memory is, as a scan that is made ahead would else be lost at once. */
constexpr int MIN_KEPT = 256;

PfsNode *
pfs_node_ref(PfsNode *self)
{
    pfs_refs_add(&self->refs);
    return self;
}

/* A node whose count has reached zero stays in the tables until its last owner has the lock. */
static PfsNode *
revive(PfsNode *self)
{
    for (unsigned refs = self != nullptr ? self->refs : 0; refs > 0;) {
        if (atomic_compare_exchange_weak(&self->refs, &refs, refs + 1))
            return self;
    }
    return nullptr;
}

static void
unpublish(PfsNode *self)
{
    PfsView *view = self->view;
    PFS_LOCKED(&view->lock);
    if (g_hash_table_lookup(view->by_key, &self->key) == self)
        g_hash_table_remove(view->by_key, &self->key);
    g_hash_table_remove(view->by_number, &self->number);
}

void
pfs_node_unref(PfsNode *self)
{
    while (self != nullptr && pfs_refs_drop(&self->refs)) {
        PfsNode *parent = self->parent.node;
        unpublish(self);
        if (self->ops->clear != nullptr)
            self->ops->clear(self);
        pfs_file_unref(self->origin);
        pfs_budget_release(&self->view->cache->budget, PFS_USE_NODES, self->charged);
        g_free(self);
        self = parent;
    }
}

static PfsNode *
find_locked(PfsView *view, PfsKey key)
{
    PfsNode *node = g_hash_table_lookup(view->by_key, &key);
    return node != nullptr && node->ops->is_stale != nullptr && node->ops->is_stale(node) ? nullptr
                                                                                          : revive(node);
}

PfsNode *
pfs_node_find(PfsView *view, PfsKey key)
{
    PFS_LOCKED(&view->lock);
    return find_locked(view, key);
}

void *
pfs_node_new(size_t size, const PfsNodeOps *ops, PfsView *view, PfsKey key, PfsFile *origin, PfsEntry parent)
{
    PfsNode *self = g_malloc0(size);
    *self = (PfsNode){.key = key,
                      .ops = ops,
                      .view = view,
                      .origin = (PfsFile *)pfs_source_ref(&origin->source),
                      .parent = pfs_entry_copy(parent),
                      .refs = 1,
                      .charged = size + NODE_OVERHEAD};
    pfs_budget_charge(&view->cache->budget, PFS_USE_NODES, self->charged);
    return self;
}

PfsNode *
pfs_node_publish(PfsNode *fresh)
{
    PfsView *view = fresh->view;
    g_autoptr(PfsNode) loser = nullptr;
    PFS_LOCKED(&view->lock);
    PfsNode *earlier = find_locked(view, fresh->key);
    if (earlier != nullptr) {
        loser = fresh;
        return earlier;
    }
    fresh->number = ++view->last_number;
    g_hash_table_add(view->by_key, fresh);
    g_hash_table_insert(view->by_number, &fresh->number, fresh);
    return fresh;
}

/* Returns the view's reference to the node, or nullptr if it is not kept. Call it with the lock. */
static PfsNode *
unkeep(PfsNode *self)
{
    if (self->kept.data != nullptr)
        g_queue_unlink(&self->view->kept, &self->kept);
    return g_steal_pointer(&self->kept.data);
}

void
pfs_node_keep(PfsNode *self)
{
    PfsView *view = self->view;
    unsigned most = pfs_budget_excess(&view->cache->budget, PFS_USE_NODES) > 0 ? MIN_KEPT : PFS_RECENT_NODES;
    /* Two go for one that comes, so that their number can fall. */
    g_autoptr(PfsNode) oldest = nullptr;
    g_autoptr(PfsNode) second = nullptr;
    PFS_LOCKED(&view->lock);
    self->kept.data = unkeep(self) != nullptr ? self : pfs_node_ref(self);
    g_queue_push_tail_link(&view->kept, &self->kept);
    oldest = view->kept.length > most ? unkeep(view->kept.head->data) : nullptr;
    second = view->kept.length > most ? unkeep(view->kept.head->data) : nullptr;
}

PfsEntry
pfs_entry_copy(PfsEntry self)
{
    if (self.node != nullptr)
        pfs_node_ref(self.node);
    return self;
}

void
pfs_entry_clear(PfsEntry *self)
{
    g_clear_pointer(&self->node, pfs_node_unref);
}

uint64_t
pfs_entry_serial(PfsEntry self)
{
    return self.node->number << PFS_MEMBER_BITS | self.member;
}

uint64_t
pfs_entry_id(PfsEntry self)
{
    if (self.node->provisional == PFS_PROVISIONAL_ADOPTED)
        self.member = PFS_PROVISIONAL_MEMBER;
    return self.node == self.node->view->root.node ? ROOT_ID : pfs_entry_serial(self);
}

uint64_t
pfs_entry_inode(PfsEntry self)
{
    /* Consecutive numbers keep the archive's order for tools that sort by inode. Java wants them positive. */
    return (self.node->key.high >> 2) + self.member + 1;
}

PfsKey
pfs_key_with_inode_of(PfsKey key, PfsEntry member)
{
    key.high = (pfs_entry_inode(member) - 1) << 2;
    return key;
}

static PfsNode *
node_by_id(PfsView *self, uint64_t id)
{
    uint64_t number = id >> PFS_MEMBER_BITS;
    return id == ROOT_ID ? self->root.node : g_hash_table_lookup(self->by_number, &number);
}

PfsEntry
pfs_view_find(PfsView *self, uint64_t id)
{
    PFS_LOCKED(&self->lock);
    PfsNode *node = node_by_id(self, id);
    uint32_t member = id == ROOT_ID ? 0 : id & ((1U << PFS_MEMBER_BITS) - 1);
    if (node != nullptr && node->provisional != PFS_PROVISIONAL_NONE && member != 0)
        return (PfsEntry){node->provisional == PFS_PROVISIONAL_ADOPTED ? revive(node) : nullptr, 0};
    return (PfsEntry){revive(node), member};
}

bool
pfs_view_hold(PfsEntry entry)
{
    g_autoptr(PfsNode) kept = nullptr;
    PFS_LOCKED(&entry.node->view->lock);
    /* The client may drop a provisional id before its scan has been of any use. */
    if (entry.node->provisional != PFS_PROVISIONAL_OPEN && !entry.node->outlasts_first_hold)
        kept = unkeep(entry.node);
    entry.node->outlasts_first_hold = false;
    if (entry.node->holds++ == 0)
        pfs_node_ref(entry.node);
    return entry.node->holds == 1;
}

void
pfs_view_release(PfsView *self, uint64_t id, uint64_t count)
{
    g_autoptr(PfsNode) released = nullptr;
    PFS_LOCKED(&self->lock);
    PfsNode *node = node_by_id(self, id);
    if (node == nullptr || node->holds == 0)
        return;
    node->holds -= MIN(count, node->holds);
    if (node->holds == 0)
        released = node;
}

bool
pfs_view_is_held(PfsView *self, uint64_t id)
{
    PFS_LOCKED(&self->lock);
    const PfsNode *node = node_by_id(self, id);
    return node != nullptr && node->holds > 0;
}

bool
pfs_node_is_held(PfsNode *self)
{
    PFS_LOCKED(&self->view->lock);
    return self->holds > 0;
}

void
pfs_nodes_release_all(PfsView *view)
{
    g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func((GDestroyNotify)pfs_node_unref);
    PFS_LOCKED(&view->lock);
    GHashTableIter nodes;
    g_hash_table_iter_init(&nodes, view->by_number);
    for (void *node; g_hash_table_iter_next(&nodes, nullptr, &node);) {
        if (((PfsNode *)node)->holds > 0)
            g_ptr_array_add(held, node);
    }
    while (view->kept.head != nullptr)
        g_ptr_array_add(held, unkeep(view->kept.head->data));
}
