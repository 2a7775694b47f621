/* The ledger of memory. Each use may take a share of `memory=`, and all together one and a half times that.
 * The chunk cache gives way to the other uses. Safe from any thread. */
#pragma once
#include <stdint.h>

typedef enum {
    PFS_USE_CHUNKS,
    PFS_USE_SMALL_STREAMS,
    PFS_USE_DECODERS, /* their windows, and the buffers of scans */
    PFS_USE_PIECES,   /* what helpers decode ahead of a scan */
    PFS_USE_NODES,    /* with their names, and the indexes that no store holds */
    PFS_USE_UNWRITTEN_INDEXES,
    PFS_USES,
} PfsUse;

typedef struct {
    uint64_t memory;
    /* May be nullptr. Asks the chunk cache to give back that many bytes. */
    void (*shrink_chunks)(void *data, uint64_t bytes);
    void *data;
    _Atomic uint64_t used[PFS_USES];
} PfsBudget;

/* As `status` shows it. */
const char *pfs_use_name(PfsUse use);

/* For memory that one can do without. False if there is no room. */
bool pfs_budget_take(PfsBudget *self, PfsUse use, uint64_t bytes);

/* For memory that is needed in any case. Its user should then work off pfs_budget_excess(). */
void pfs_budget_charge(PfsBudget *self, PfsUse use, uint64_t bytes);

void pfs_budget_release(PfsBudget *self, PfsUse use, uint64_t bytes);

/* By how much the use is above what it may have now. */
uint64_t pfs_budget_excess(PfsBudget *self, PfsUse use);
