/* Lends memory from the ledger to decoders and scans. A borrower that finds no room waits, but only if
 * another is likely to repay soon. That other must be making progress, be at least as urgent, have no far
 * longer input, and be in the same *lane*: both are decoders, or both are scans, at one depth of nesting.
 * Otherwise the borrower goes ahead and overdraws the ledger. */
#pragma once
#include "cache/work/budget.h"
#include "decode/base/lender.h"

typedef struct PfsLoans PfsLoans;

/* `reclaim` is asked to end one loan of the lane whose holder stands idle, and returns whether it has. */
PfsLoans *pfs_loans_new(PfsBudget *budget, bool (*reclaim)(void *data, unsigned lane), void *data);
void pfs_loans_free(PfsLoans *self);

/* Borrowed. */
PfsLender *pfs_loans_lender(PfsLoans *self);
