#include "fs/archive/sightings.h"

#include "cache/stream/growth.h"

constexpr int MAX_SIGHTINGS = 8192;

/* How long a writer that cannot be seen may pause. It may close the file between two chunks, or be on another
 * host. */
constexpr GTimeSpan LONGEST_PAUSE = 10 * G_TIME_SPAN_SECOND;

typedef struct {
    PfsKey file;
    PfsKey node;
    PfsSighting sighting;
} Item;

struct PfsSightings {
    pthread_mutex_t lock; /* guards the table */
    GHashTable *items;
};

PfsSightings *
pfs_sightings_new(void)
{
    PfsSightings *self = g_new(PfsSightings, 1);
    *self = (PfsSightings){PTHREAD_MUTEX_INITIALIZER,
                           g_hash_table_new_full(pfs_key_hash, pfs_key_equal, g_free, nullptr)};
    return self;
}

void
pfs_sightings_free(PfsSightings *self)
{
    g_hash_table_unref(self->items);
    g_free(self);
}

bool
pfs_sightings_recall(PfsSightings *self, PfsKey file, PfsSighting *sighting)
{
    PFS_LOCKED(&self->lock);
    const Item *item = g_hash_table_lookup(self->items, &file);
    if (item != nullptr)
        *sighting = item->sighting;
    return item != nullptr;
}

static gboolean
is_quiet(void *item, [[maybe_unused]] void *value, [[maybe_unused]] void *data)
{
    return !pfs_sighting_was_active_within(&((Item *)item)->sighting, PFS_SIGHTING_LIFE);
}

static Item *
add_item(PfsSightings *self, PfsKey file)
{
    if (g_hash_table_size(self->items) >= MAX_SIGHTINGS &&
        g_hash_table_foreach_remove(self->items, is_quiet, nullptr) < MAX_SIGHTINGS / 8)
        g_hash_table_remove_all(self->items);
    Item *item = g_new(Item, 1);
    *item = (Item){.file = file};
    g_hash_table_add(self->items, item);
    return item;
}

void
pfs_sightings_note(PfsSightings *self, PfsKey file, const PfsSighting *sighting)
{
    PFS_LOCKED(&self->lock);
    Item *item = g_hash_table_lookup(self->items, &file);
    (item != nullptr ? item : add_item(self, file))->sighting = *sighting;
}

void
pfs_sightings_set_node(PfsSightings *self, PfsKey file, PfsKey node)
{
    PFS_LOCKED(&self->lock);
    Item *item = g_hash_table_lookup(self->items, &file);
    if (item != nullptr)
        item->node = node;
}

bool
pfs_sightings_get_node(PfsSightings *self, PfsKey file, PfsKey *node)
{
    PFS_LOCKED(&self->lock);
    const Item *item = g_hash_table_lookup(self->items, &file);
    if (item != nullptr)
        *node = item->node;
    return item != nullptr;
}

/* The file's ctime tells best, but it may come from another host's clock. */
static gint64
time_of_growth(const PfsSighting *self, const PfsStamp *stamp, gint64 now)
{
    return CLAMP(now - pfs_stamp_age(stamp), self->seen_at, now);
}

bool
pfs_sighting_renew(PfsSighting *self, PfsFile *file, PfsStamp *stamp)
{
    /* In this order, the stamp shows all that a writer who has gone wrote. */
    bool has_writer = pfs_file_is_being_written(file);
    if (!pfs_file_restamp(file, stamp, nullptr))
        return false;
    gint64 now = g_get_monotonic_time();
    uint64_t old_edges = 0;
    uint64_t edges = self->edges;
    bool is_longer = stamp->size > self->size;
    if ((stamp->size != self->size && !pfs_growth_edges(file, stamp->size, &edges, nullptr)) ||
        (is_longer && !pfs_growth_edges(file, self->size, &old_edges, nullptr)))
        return false;
    if (is_longer && old_edges == self->edges) {
        self->active_at = time_of_growth(self, stamp, now);
        self->is_reopened |= !self->has_writer && !has_writer;
    } else if (stamp->size != self->size) {
        self->active_at = 0;
        self->is_reopened = false;
    }
    if (has_writer)
        self->active_at = now;
    self->size = stamp->size;
    self->edges = edges;
    self->seen_at = now;
    self->has_writer = has_writer;
    return true;
}

bool
pfs_sighting_was_active_within(const PfsSighting *self, gint64 microseconds)
{
    return self->active_at != 0 && g_get_monotonic_time() - self->active_at < microseconds;
}

bool
pfs_sighting_is_unfinished(const PfsSighting *self)
{
    return self->has_writer || (self->is_reopened && pfs_sighting_was_active_within(self, LONGEST_PAUSE));
}
