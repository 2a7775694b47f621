/* A folder's names, each with a cookie that it keeps while others come and go, so that a reader without a
 * handle can resume a listing at any time. The first names of a folder are in byte order, and later arrivals
 * follow them. Immutable once sealed. */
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
    uint32_t *by_name;    /* the positions in the order of their names, or NULL if that is their order */
    uint64_t last_cookie; /* of this table and all earlier ones */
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
