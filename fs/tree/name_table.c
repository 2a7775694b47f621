#include "fs/tree/name_table.h"

#include <stdlib.h>
#include <string.h>

/* The cookies up to this one are for "." and "..". */
constexpr int DOTS = 2;
/* The memory that its containers take before they hold anything. */
constexpr int EMPTY_TABLE = 448;

PfsNameTable *
pfs_name_table_new(size_t item_size, GDestroyNotify clear)
{
    PfsNameTable *self = g_new(PfsNameTable, 1);
    *self = (PfsNameTable){
        g_array_new(false, true, item_size), g_string_chunk_new(128), nullptr, DOTS, 1, EMPTY_TABLE, nullptr};
    g_array_set_clear_func(self->items, clear);
    return self;
}

PfsNameTable *
pfs_name_table_ref(PfsNameTable *self)
{
    pfs_refs_add(&self->refs);
    return self;
}

void
pfs_name_table_unref(PfsNameTable *self)
{
    if (!pfs_refs_drop(&self->refs))
        return;
    if (self->budget != nullptr)
        pfs_budget_release(self->budget, PFS_USE_NODES, self->memory);
    g_array_unref(self->items);
    g_string_chunk_free(self->strings);
    g_free(self->by_name);
    g_free(self);
}

void *
pfs_name_table_at(const PfsNameTable *self, uint32_t position)
{
    return self->items->data + (size_t)position * g_array_get_element_size(self->items);
}

static PfsNameTableItem *
item_at(const PfsNameTable *self, uint32_t position)
{
    return pfs_name_table_at(self, position);
}

void *
pfs_name_table_add(PfsNameTable *self, const char *name)
{
    g_array_set_size(self->items, self->items->len + 1);
    PfsNameTableItem *item = item_at(self, self->items->len - 1);
    item->name = g_string_chunk_insert(self->strings, name);
    /* The array doubles as it grows, and most items have a second name. */
    self->memory += g_array_get_element_size(self->items) * 3 / 2 + 2 * strlen(name);
    return item;
}

static int
compare_names(const void *a, const void *b)
{
    return strcmp(((const PfsNameTableItem *)a)->name, ((const PfsNameTableItem *)b)->name);
}

static PfsNameTableItem *
item_by_rank(const PfsNameTable *self, uint32_t rank)
{
    return item_at(self, self->by_name != nullptr ? self->by_name[rank] : rank);
}

void *
pfs_name_table_find(const PfsNameTable *self, const char *name)
{
    for (uint32_t low = 0, high = self->items->len; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        int order = strcmp(item_by_rank(self, middle)->name, name);
        if (order == 0)
            return item_by_rank(self, middle);
        *(order < 0 ? &low : &high) = order < 0 ? middle + 1 : middle;
    }
    return nullptr;
}

static int
compare_cookies(const void *a, const void *b)
{
    uint64_t one = ((const PfsNameTableItem *)a)->cookie, other = ((const PfsNameTableItem *)b)->cookie;
    return (one > other) - (one < other);
}

void
pfs_name_table_seal(PfsNameTable *self, const PfsNameTable *earlier)
{
    uint32_t count = self->items->len;
    g_array_sort(self->items, compare_names);
    self->last_cookie = earlier != nullptr ? earlier->last_cookie : DOTS;
    bool in_order = true;
    for (uint32_t i = 0; i < count; i++) {
        const PfsNameTableItem *known =
            earlier != nullptr ? pfs_name_table_find(earlier, item_at(self, i)->name) : nullptr;
        item_at(self, i)->cookie = known != nullptr ? known->cookie : ++self->last_cookie;
        in_order &= i == 0 || item_at(self, i - 1)->cookie < item_at(self, i)->cookie;
    }
    if (in_order)
        return;
    g_autofree uint64_t *cookies = g_new(uint64_t, count);
    for (uint32_t i = 0; i < count; i++)
        cookies[i] = item_at(self, i)->cookie;
    g_array_sort(self->items, compare_cookies);
    self->by_name = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        self->by_name[i] = pfs_name_table_position_after(self, cookies[i] - 1);
}

void
pfs_name_table_charge(PfsNameTable *self, PfsBudget *budget)
{
    self->budget = budget;
    pfs_budget_charge(budget, PFS_USE_NODES, self->memory);
}

uint32_t
pfs_name_table_position_after(const PfsNameTable *self, uint64_t cookie)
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
