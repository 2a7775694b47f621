#include "cache/work/loans.h"

#include "cache/work/scheduler.h"
#include "decode/base/lock.h"

/* An input is far longer than another from this ratio on. */
constexpr int FAR_LONGER = 8;
/* A holder that has made no step for this long is hung, starved, or waiting itself. */
constexpr GTimeSpan STALLED = 1 * G_TIME_SPAN_SECOND;
/* Nothing tells a waiter that a holder has stalled or has become idle, so it looks this often. */
constexpr GTimeSpan POLL = 20 * G_TIME_SPAN_MILLISECOND;

struct PfsLoans {
    PfsLender lender;
    PfsBudget *budget;
    bool (*reclaim)(void *data, unsigned lane);
    void *data;
    pthread_mutex_t lock; /* guards the rest, and the lender's fields in each loan */
    pthread_cond_t repaid;
    GQueue open;
};

static bool
is_worth_waiting_for(PfsLoan *holder, const PfsLoan *waiter, gint64 now)
{
    uint64_t steps = holder->steps;
    if (steps != holder->seen_steps) {
        holder->seen_steps = steps;
        holder->seen_at = now;
    }
    return holder->lane == waiter->lane && (holder->urgent || !waiter->urgent) &&
           holder->input_size / FAR_LONGER < waiter->input_size && now - holder->seen_at < STALLED;
}

static bool
should_wait(PfsLoans *self, const PfsLoan *loan)
{
    gint64 now = g_get_monotonic_time();
    for (GList *link = self->open.head; link != nullptr; link = link->next) {
        if (is_worth_waiting_for(link->data, loan, now))
            return true;
    }
    return false;
}

/* With `insist`, it overdraws the ledger or else waits a moment. */
static bool
try_to_lend(PfsLoans *self, PfsLoan *loan, uint64_t size, bool insist)
{
    PFS_LOCKED(&self->lock);
    if (!pfs_budget_take(self->budget, PFS_USE_DECODERS, size)) {
        if (!insist)
            return false;
        if (should_wait(self, loan)) {
            pfs_wait_at_most(&self->repaid, &self->lock, POLL);
            return false;
        }
        pfs_budget_charge(self->budget, PFS_USE_DECODERS, size);
    }
    loan->size = size;
    loan->seen_at = g_get_monotonic_time();
    loan->link = (GList){.data = loan};
    g_queue_push_tail_link(&self->open, &loan->link);
    return true;
}

static void
repay(PfsLoans *self, PfsLoan *loan)
{
    PFS_LOCKED(&self->lock);
    g_queue_unlink(&self->open, &loan->link);
    pfs_budget_release(self->budget, PFS_USE_DECODERS, loan->size);
    loan->size = 0;
    pthread_cond_signal(&self->repaid);
}

static void
lend(PfsLender *lender, PfsLoan *loan, uint64_t size)
{
    PfsLoans *self = (PfsLoans *)lender;
    if (loan->size > 0)
        repay(self, loan);
    PfsUrgency urgency = pfs_current_urgency();
    loan->urgent = urgency == PFS_DEMAND || urgency == PFS_AT_ONCE;
    for (bool insist = false; size > 0 && !try_to_lend(self, loan, size, insist);)
        insist = !self->reclaim(self->data, loan->lane);
}

static bool
take_spare(PfsLender *lender, uint64_t size)
{
    return pfs_budget_take(((PfsLoans *)lender)->budget, PFS_USE_PIECES, size);
}

static void
return_spare(PfsLender *lender, uint64_t size)
{
    pfs_budget_release(((PfsLoans *)lender)->budget, PFS_USE_PIECES, size);
}

PfsLoans *
pfs_loans_new(PfsBudget *budget, bool (*reclaim)(void *data, unsigned lane), void *data)
{
    PfsLoans *self = g_new(PfsLoans, 1);
    *self = (PfsLoans){.lender = {lend, take_spare, return_spare},
                       .budget = budget,
                       .reclaim = reclaim,
                       .data = data,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .repaid = PTHREAD_COND_INITIALIZER};
    return self;
}

void
pfs_loans_free(PfsLoans *self)
{
    g_free(self);
}

PfsLender *
pfs_loans_lender(PfsLoans *self)
{
    return &self->lender;
}
