#include "fs/archive/watch.h"

#include <stdatomic.h>

/* Polling this many takes well under a percent of a CPU. */
constexpr int MAX_WATCHED = 256;
/* Smaller archives are cheaper to look up again than to poll. */
constexpr int MIN_MEMBERS = 32;

enum {
    UNUSED,
    WATCHED,
    BEING_POLLED
};

typedef struct {
    _Atomic int state; /* only the thread that has set BEING_POLLED may use the rest */
    uint64_t id;
    bool told; /* once; it is repeated, for answers that were on their way */
} Watched;

struct PfsWatch {
    pthread_mutex_t lock;   /* held while an item is added */
    _Atomic unsigned count; /* no more items than this are in use */
    Watched items[MAX_WATCHED];
};

PfsWatch *
pfs_watch_new(void)
{
    PfsWatch *self = g_new0(PfsWatch, 1);
    pthread_mutex_init(&self->lock, nullptr);
    return self;
}

void
pfs_watch_free(PfsWatch *self)
{
    g_free(self);
}

bool
pfs_watch_add(PfsPacked *archive)
{
    PfsArchive *state = archive->archive;
    if (state->watched || state->catalog.header.record_count < MIN_MEMBERS)
        return state->watched;
    /* Polling a remote source would keep sending it requests, and could hang. */
    PfsView *view = archive->node.view;
    if (!pfs_device_gives(archive->node.origin->stamp.device, PFS_GIVES_LOCAL) ||
        !pfs_device_gives(view->top_device, PFS_GIVES_LOCAL))
        return false;
    PfsWatch *self = view->watch;
    PFS_LOCKED(&self->lock);
    if (!state->watched && self->count < MAX_WATCHED) {
        Watched *item = self->items;
        while (item->state != UNUSED)
            item++;
        item->id = pfs_entry_id((PfsEntry){&archive->node, 0});
        item->told = false;
        self->count++;
        item->state = WATCHED;
        state->watched = true;
    }
    return state->watched;
}

static void
forget_members(PfsPacked *archive)
{
    const PfsViewClient *client = &archive->node.view->client;
    const PfsCatalog *catalog = &archive->archive->catalog;
    PfsRecord record;
    char name[NAME_MAX + 1];
    for (uint32_t id = 0;
         id < catalog->header.record_count && pfs_catalog_record(catalog, id, &record, nullptr); id++) {
        if (record.type == PFS_MEMBER_FOLDER)
            client->forget_contents(client->data, pfs_entry_id((PfsEntry){&archive->node, id}));
        if (id != 0 && pfs_catalog_name(catalog, record.name, name, nullptr))
            client->forget_name(client->data, pfs_entry_id((PfsEntry){&archive->node, record.parent}), name);
    }
}

/* Returns whether the item is still to be watched. */
static bool
poll_item(PfsView *view, Watched *item)
{
    g_auto(PfsEntry) root = pfs_view_find(view, item->id);
    if (root.node == nullptr)
        return false;
    if (!pfs_packed_check_stale((PfsPacked *)root.node))
        return true;
    if (view->client.forget_name != nullptr)
        forget_members((PfsPacked *)root.node);
    item->told = !item->told;
    return item->told;
}

/* An item on which an earlier poll is still waiting is passed over, so it holds up no other. */
static void
poll_items(void *data)
{
    PfsView *view = data;
    PfsWatch *self = view->watch;
    for (Watched *item = self->items; item < self->items + MAX_WATCHED; item++) {
        int expected = WATCHED;
        if (item->state != WATCHED || !atomic_compare_exchange_strong(&item->state, &expected, BEING_POLLED))
            continue;
        bool stays = poll_item(view, item);
        item->state = stays ? WATCHED : UNUSED;
        self->count -= !stays;
    }
}

void
pfs_watch_poll(PfsView *view)
{
    if (view->watch->count > 0)
        pfs_schedule(view->cache->scheduler, PFS_AT_ONCE, (PfsTask){poll_items, nullptr, view});
}
