/* The store keeps indexes between runs, so that a file need not be scanned again. It holds them as strings of
 * bytes under keys, and reads them a page at a time. Anything may go missing from it at any time. Safe from
 * any thread. */
#pragma once
#include "cache/store/database.h"
#include "cache/store/seal.h"
#include "cache/work/budget.h"
#include "cache/work/chunks.h"

typedef struct PfsStore PfsStore;

/* Takes over the databases, any of which may be nullptr. `scratch` holds the large strings that `own` cannot,
 * so that they need not stay in memory. What waits to be written is charged to the budget. */
PfsStore *pfs_store_new(PfsChunks *chunks, PfsBudget *budget, PfsDatabase *own, PfsDatabase *shared,
                        PfsDatabase *scratch);
void pfs_store_free(PfsStore *self);

/* Starts the writer now. The first write would else start it, and pass on its own thread's priority. */
void pfs_store_start(PfsStore *self);

/* nullptr if there is none. `seal` is nullptr for a clear string, and is not used until the result is read.
 * That fails with PFS_BAD_INDEX once a page is lost or damaged. */
PfsSource *pfs_store_get(PfsStore *self, PfsKey key, PfsSeal *seal);

/* Whether the lasting store itself has written something under the key. */
bool pfs_store_owns(PfsStore *self, PfsKey key);

constexpr int PFS_HEAD_KEYS = 3;

/* What is written together, or not at all. */
typedef struct {
    PfsSource *head; /* clear, in memory, and of at most PFS_SHORT_STRING bytes */
    PfsKey head_keys[PFS_HEAD_KEYS];
    unsigned head_key_count;

    PfsSource *body; /* or nullptr */
    PfsKey body_key;
    PfsSeal *seal; /* of the body; it must be prepared */
    bool pinned;   /* the body was lost once, and so is read from a private copy */

    bool replaces; /* the string under `replaced_key` is to be wiped out */
    PfsKey replaced_key;
} PfsStoreEntry;

/* Queues the entry for writing, and takes its own references. pfs_store_get() finds it at once. Returns a
 * source of the body's bytes that lets go of them once they are written, or nullptr if there is no body. */
PfsSource *pfs_store_put(PfsStore *self, const PfsStoreEntry *entry);

/* Waits for the queued writes. Fails if any write so far did not reach the lasting store. */
[[nodiscard]] bool pfs_store_flush(PfsStore *self, GError **error);

/* The lasting store, or nullptr. */
PfsDatabase *pfs_store_database(PfsStore *self);

/* Fails with the reason if there is a shared store that cannot be used. */
[[nodiscard]] bool pfs_store_check_shared(PfsStore *self, GError **error);
