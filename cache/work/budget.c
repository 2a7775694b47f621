#include "cache/work/budget.h"

#include <glib.h>
#include <stdatomic.h>

/* These are in eighths of `memory=`. The total leaves room below twice that for what the allocator wastes. */
constexpr int TOTAL = 12;
constexpr int LEAST_CHUNKS = 1;

/* About what the program and its libraries take. A share above `memory=` leaves room for that. */
constexpr uint64_t PROGRAM = 8 << 20;

/* The chunk cache shrinks in steps of at least this. */
constexpr uint64_t SHRINK_STEP = 1 << 20;

static const struct {
    const char *name;
    unsigned most;
    unsigned least; /* it may have this much, whatever the others take */
} uses[PFS_USES] = {
    [PFS_USE_CHUNKS] = {"chunks", 8, LEAST_CHUNKS},
    [PFS_USE_SMALL_STREAMS] = {"small_streams", 4, 0},
    [PFS_USE_DECODERS] = {"decoders", 8, 4},
    [PFS_USE_PIECES] = {"pieces", 8, 0},
    [PFS_USE_NODES] = {"nodes", 10, 4},
    [PFS_USE_UNWRITTEN_INDEXES] = {"unwritten_indexes", 2, 1},
};

const char *
pfs_use_name(PfsUse use)
{
    return uses[use].name;
}

static uint64_t
allowance(PfsBudget *self, PfsUse use)
{
    uint64_t eighth = MIN(self->memory, UINT64_MAX / 2) / 8;
    uint64_t others = use == PFS_USE_CHUNKS ? 0 : LEAST_CHUNKS * eighth;
    for (PfsUse other = PFS_USE_CHUNKS + 1; other < PFS_USES; other++)
        others += other != use ? self->used[other] : 0;
    uint64_t rest = TOTAL * eighth - MIN(others, TOTAL * eighth);
    uint64_t most = uses[use].most * eighth;
    if (most > self->memory)
        most -= MIN(most - self->memory, PROGRAM);
    return CLAMP(rest, uses[use].least * eighth, most);
}

uint64_t
pfs_budget_excess(PfsBudget *self, PfsUse use)
{
    uint64_t used = self->used[use];
    uint64_t allowed = allowance(self, use);
    return used - MIN(used, allowed);
}

static void
make_room(PfsBudget *self, PfsUse use)
{
    uint64_t excess = use != PFS_USE_CHUNKS ? pfs_budget_excess(self, PFS_USE_CHUNKS) : 0;
    if (excess >= SHRINK_STEP && self->shrink_chunks != nullptr)
        self->shrink_chunks(self->data, excess);
}

bool
pfs_budget_take(PfsBudget *self, PfsUse use, uint64_t bytes)
{
    uint64_t allowed = allowance(self, use);
    uint64_t used = self->used[use];
    do {
        if (bytes > allowed - MIN(allowed, used))
            return false;
    } while (!atomic_compare_exchange_weak(&self->used[use], &used, used + bytes));
    make_room(self, use);
    return true;
}

void
pfs_budget_charge(PfsBudget *self, PfsUse use, uint64_t bytes)
{
    self->used[use] += bytes;
    make_room(self, use);
}

void
pfs_budget_release(PfsBudget *self, PfsUse use, uint64_t bytes)
{
    self->used[use] -= bytes;
}
