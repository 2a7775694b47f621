/* Cursors: decoders that stand somewhere in a stream. They are shared, so that two requests for one chunk
 * decode it once, and kept, so that reading on from where one stopped needs no seek. */
#pragma once
#include "cache/work/budget.h"
#include "decode/scan/index.h"

typedef struct {
    uint64_t owner;
    PfsDecoder *decoder; /* nullptr until its first user opens one */

    /* Guarded by the table's lock. */
    uint64_t position;
    uint64_t target; /* where its user will stop */
    uint64_t cost;   /* the bytes that a new decoder would need to get here */
    bool busy;
    bool is_idly_used; /* its user may be starved, so nobody waits for it */
    gint64 used;
    GList link;
} PfsCursor;

typedef struct PfsCursors PfsCursors;

PfsCursors *pfs_cursors_new(PfsBudget *budget);
void pfs_cursors_free(PfsCursors *self);

typedef struct {
    uint64_t owner;
    uint64_t span_start;
    uint64_t start, end; /* the chunks wanted */
    uint64_t max_detour; /* no cursor is given that has more than this to decode before `start` */
    /* Whether the first chunk has arrived meanwhile. It is called with the table locked. */
    bool (*arrived)(void *data, uint64_t offset);
    void *data;
} PfsCursorRequest;

/* Returns a cursor at or before the start, or nullptr if that is too far or the first chunk has arrived.
 * Waits while another thread is on its way there. */
PfsCursor *pfs_cursors_take(PfsCursors *self, const PfsCursorRequest *request);

/* Call it once the chunks before `position` are in the cache. */
void pfs_cursors_advance(PfsCursors *self, PfsCursor *cursor, uint64_t position);

/* Frees the cursor unless it is `reusable`. */
void pfs_cursors_return(PfsCursors *self, PfsCursor *cursor, bool reusable, uint64_t cost);

/* These free cursors that are not in use: one stream's, and those long unused. */
void pfs_cursors_drop_owner(PfsCursors *self, uint64_t owner);
void pfs_cursors_drop_unused(PfsCursors *self);

/* For pfs_loans_new(). It frees the one in the lane that has been unused for longest. */
bool pfs_cursors_reclaim(void *cursors, unsigned lane);
