/* Holds a folder's names, each with a *cookie*: the number by which the kernel resumes a listing after that
 * name. A name keeps its cookie while others come and go, so a listing can be resumed at any time without a
 * handle. The first names of a folder are in byte order, and later arrivals follow them. A table never
 * changes after pfs_name_table_seal(). */
#pragma once
#include <glib.h>
#include <stdint.h>

#include "cache/work/budget.h"
#include "decode/base/refs.h"

/* Embed as the first member of each item. */
typedef struct {
    const char *name;
    uint64_t cookie;
} PfsNameTableItem;

typedef struct {
    GArray *items;
    GStringChunk *strings;
    uint32_t *by_name;    /* the positions in the order of their names, or nullptr if that is their order */
    uint64_t last_cookie; /* of this table and all earlier ones */
    PfsRefs refs;
    uint64_t memory;
    PfsBudget *budget; /* to which that is charged, or nullptr */
} PfsNameTable;

/* `clear` may be nullptr. */
PfsNameTable *pfs_name_table_new(size_t item_size, GDestroyNotify clear);
PfsNameTable *pfs_name_table_ref(PfsNameTable *self);
void pfs_name_table_unref(PfsNameTable *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsNameTable, pfs_name_table_unref)

/* Returns a zeroed item with a copy of the name. It moves when another is added. */
void *pfs_name_table_add(PfsNameTable *self, const char *name);

/* Sorts the items, and gives them the cookies that they had in `earlier`, which may be nullptr. */
void pfs_name_table_seal(PfsNameTable *self, const PfsNameTable *earlier);

/* Puts a sealed table on the ledger for as long as it lives. */
void pfs_name_table_charge(PfsNameTable *self, PfsBudget *budget);

void *pfs_name_table_at(const PfsNameTable *self, uint32_t position);

/* nullptr if there is none. */
void *pfs_name_table_find(const PfsNameTable *self, const char *name);

uint32_t pfs_name_table_position_after(const PfsNameTable *self, uint64_t cookie);
