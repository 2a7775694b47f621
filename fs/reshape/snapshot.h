/* A *snapshot* is a table of what a folder holds at one moment, with a PfsCounted for each name. `flat` and
 * `merge` work from the whole of a folder, and compare snapshots to learn whether they must do that work
 * again. */
#pragma once
#include "fs/tree/name_table.h"
#include "fs/tree/node.h"

typedef struct {
    PfsNameTableItem item;
    PfsEntry entry;   /* empty if there is a fault */
    uint64_t version; /* of a file that can change and stay the same entry; else 0 */
    mode_t type;      /* 0 for an archive, which is a file if it is corrupt */
    int fault;        /* an errno, or 0 */
    bool cheap;
} PfsCounted;

/* An empty table of PfsCounted. */
PfsNameTable *pfs_snapshot_new(void);

/* Waits for no scan. The table is in listing order, and not sealed. *torn is as pfs_listing_is_torn() says.
 */
PfsNameTable *pfs_snapshot_take(PfsEntry folder, bool *torn, GError **error);

/* Adds a copy of an item under another name. */
PfsCounted *pfs_snapshot_add(PfsNameTable *snapshot, const char *name, const PfsCounted *counted);

/* Folds an item's name and entry into a key. It stays the same only while someone holds the entry. */
PfsKey pfs_key_add_counted(PfsKey key, const PfsCounted *counted);

/* As pfs_listing_get() does. */
[[nodiscard]] bool pfs_counted_child(const PfsCounted *counted, PfsChild *child, GError **error);

/* How long to trust a snapshot that began at `start` and has just ended. Checking a huge folder again and
 * again must not take most of the time. */
gint64 pfs_snapshot_life(gint64 start);

/* Whether what was made of a snapshot still serves. An `expiry` of 0 says that there is none, or that it was
 * torn. */
static inline bool
pfs_snapshot_is_fresh(gint64 expiry, PfsFreshness freshness)
{
    return expiry > (freshness == PFS_LIST_KNOWN ? 0 : g_get_monotonic_time());
}
