/* The index store: byte strings under keys, kept between runs and read a page at a time.
 * Anything may go missing from it at any time. Safe from any thread. */
#pragma once
#include "cache/work/chunks.h"
#include "cache/store/database.h"

typedef struct PfsStore PfsStore;

/* Takes over the databases, any of which may be NULL. `scratch` holds the large strings that `own` cannot,
 * so that they need not stay in memory. */
PfsStore *pfs_store_new(PfsChunks *chunks, PfsDatabase *own, PfsDatabase *shared, PfsDatabase *scratch);
void pfs_store_free(PfsStore *self);

/* Starts the writer now. The first write would else start it, and pass on its own thread's priority. */
void pfs_store_start(PfsStore *self);

/* NULL if there is none. Reading the result fails with PFS_BAD_INDEX once a page is lost or damaged. */
PfsSource *pfs_store_get(PfsStore *self, PfsKey key);

/* Queues the bytes for writing, and returns a source of the same bytes that lets go of them once they are
 * written. `pinned` is for bytes that were lost once: they are then read from a private copy. */
PfsSource *pfs_store_put(PfsStore *self, PfsKey key, PfsSource *bytes, bool pinned, GError **error);

/* Waits for the queued writes. Fails if any write so far did not reach the lasting store. */
PFS_CHECKED bool pfs_store_flush(PfsStore *self, GError **error);

/* The lasting store, or NULL. */
PfsDatabase *pfs_store_database(PfsStore *self);
