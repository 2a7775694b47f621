/* A folder's names in byte order, each with a cookie that it keeps while others come and go. A reader
 * without a handle can thus resume a listing at any time. Immutable once sealed. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Embed as the first member of each item. */
typedef struct {
    const char *name;
    uint64_t cookie;
} PfsRosterItem;

typedef struct {
    GArray *items;
    GStringChunk *strings;
    _Atomic unsigned refs;
} PfsRoster;

/* `clear` may be NULL. */
PfsRoster *pfs_roster_new(size_t item_size, GDestroyNotify clear);
PfsRoster *pfs_roster_ref(PfsRoster *self);
void pfs_roster_unref(PfsRoster *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsRoster, pfs_roster_unref)

/* Returns a zeroed item with a copy of the name. It moves when another is added. */
void *pfs_roster_add(PfsRoster *self, const char *name);

/* Sorts the items, and gives them the cookies that they had in `earlier`, which may be NULL. */
void pfs_roster_seal(PfsRoster *self, const PfsRoster *earlier);

void *pfs_roster_at(const PfsRoster *self, uint32_t position);

/* NULL if there is none. */
void *pfs_roster_find(const PfsRoster *self, const char *name);

uint32_t pfs_roster_position_after(const PfsRoster *self, uint64_t cookie);
