/* The `index-writer` thread and its queue. It gathers writes into batches, so that they share a transaction.
 * Reads share a transaction too, and this thread ends it after a moment, because it keeps other processes
 * from writing. Safe from any thread. */
#pragma once
#include <glib.h>

#include "cache/work/budget.h"

typedef struct {
    /* Writes the items, and frees them. */
    void (*write)(void *data, void **items, size_t count);
    void (*end_reading)(void *data);
} PfsWriterOps;

typedef struct PfsWriter PfsWriter;

/* The items that are not written yet are charged to the budget. */
PfsWriter *pfs_writer_new(const PfsWriterOps *ops, void *data, PfsBudget *budget);

/* Writes what is left. */
void pfs_writer_free(PfsWriter *self);

/* Starts the thread now. The first use would else start it, and pass on its own thread's priority. */
void pfs_writer_start(PfsWriter *self);

/* Waits until the budget has room for the item. Beyond that there may be one large item and some hundred
 * small ones, so that a small one seldom waits for a large one. */
void pfs_writer_add(PfsWriter *self, void *item, uint64_t size);

/* Waits until all that was added is written. */
void pfs_writer_flush(PfsWriter *self);

/* Makes sure that end_reading() is called soon. */
void pfs_writer_note_reading(PfsWriter *self);

/* For write() only. Lets a moment pass, and returns false if the writer is being freed by then. */
bool pfs_writer_linger(PfsWriter *self);
