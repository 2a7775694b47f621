#include "fs/view/roster.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* The room between the first cookies, and at most between those of later arrivals. */
#define WIDE_STEP ((uint64_t)1 << 32)
#define NARROW_STEP ((uint64_t)1 << 16)

PfsRoster *
pfs_roster_new(size_t item_size, GDestroyNotify clear)
{
    PfsRoster *self = g_new(PfsRoster, 1);
    *self = (PfsRoster){g_array_new(false, true, item_size), g_string_chunk_new(256), 1};
    g_array_set_clear_func(self->items, clear);
    return self;
}

PfsRoster *
pfs_roster_ref(PfsRoster *self)
{
    atomic_fetch_add(&self->refs, 1);
    return self;
}

void
pfs_roster_unref(PfsRoster *self)
{
    if (atomic_fetch_sub(&self->refs, 1) > 1)
        return;
    g_array_unref(self->items);
    g_string_chunk_free(self->strings);
    g_free(self);
}

void *
pfs_roster_at(const PfsRoster *self, uint32_t position)
{
    return self->items->data + (size_t)position * g_array_get_element_size(self->items);
}

static PfsRosterItem *
item_at(const PfsRoster *self, uint32_t position)
{
    return pfs_roster_at(self, position);
}

void *
pfs_roster_add(PfsRoster *self, const char *name)
{
    g_array_set_size(self->items, self->items->len + 1);
    PfsRosterItem *item = item_at(self, self->items->len - 1);
    item->name = g_string_chunk_insert(self->strings, name);
    return item;
}

static int
compare_names(const void *a, const void *b)
{
    return strcmp(((const PfsRosterItem *)a)->name, ((const PfsRosterItem *)b)->name);
}

void *
pfs_roster_find(const PfsRoster *self, const char *name)
{
    unsigned position;
    return g_array_binary_search(self->items, &(PfsRosterItem){.name = name}, compare_names, &position)
               ? pfs_roster_at(self, position)
               : NULL;
}

/* Numbers the items without a cookie between their neighbours. False if they do not fit. */
static bool
fill_gaps(PfsRoster *self)
{
    uint32_t count = self->items->len;
    uint64_t previous = NARROW_STEP;
    for (uint32_t first = 0, end; first < count; first = end + 1) {
        for (end = first; end < count && item_at(self, end)->cookie == 0;)
            end++;
        uint64_t next = end < count ? item_at(self, end)->cookie : INT64_MAX;
        uint64_t step = MIN((next - previous) / (end - first + 1), end < count ? NARROW_STEP : WIDE_STEP);
        if (step == 0)
            return false;
        for (uint32_t i = first; i < end; i++)
            item_at(self, i)->cookie = previous += step;
        previous = next;
    }
    return true;
}

void
pfs_roster_seal(PfsRoster *self, const PfsRoster *earlier)
{
    g_array_sort(self->items, compare_names);
    for (uint32_t i = 0; earlier != NULL && i < self->items->len; i++) {
        const PfsRosterItem *known = pfs_roster_find(earlier, item_at(self, i)->name);
        item_at(self, i)->cookie = known != NULL ? known->cookie : 0;
    }
    if (fill_gaps(self))
        return;
    for (uint32_t i = 0; i < self->items->len; i++)
        item_at(self, i)->cookie = 0;
    fill_gaps(self);
}

uint32_t
pfs_roster_position_after(const PfsRoster *self, uint64_t cookie)
{
    uint32_t low = 0;
    for (uint32_t high = self->items->len; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (item_at(self, middle)->cookie <= cookie)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
