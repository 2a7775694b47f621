/* Reads a string of bytes in the store as a PfsSource. Its pages are loaded one at a time, and kept among the
 * chunks in memory. A string that is still queued for writing is read from its original bytes. */
#pragma once
#include "cache/store/database.h"
#include "cache/store/page.h"
#include "cache/store/writer.h"
#include "cache/work/chunks.h"

/* What reading needs. It outlives the strings. */
typedef struct {
    PfsChunks *chunks;
    PfsWriter *writer;
} PfsPageReader;

/* Reads the first page, but does not unseal it. nullptr if it is missing or damaged. *stale is as for
 * pfs_database_get(). */
PfsSource *pfs_stored_open(const PfsPageReader *reader, PfsDatabase *database, PfsKey key, PfsSeal *seal,
                           bool *stale);

/* A string that is read from `bytes` until pfs_stored_move(). It takes its own references. */
PfsSource *pfs_stored_new(const PfsPageReader *reader, PfsPaging paging, PfsSource *bytes);

/* Lets go of the bytes, whose pages the database now has. */
void pfs_stored_move(PfsSource *stored, PfsDatabase *database);
