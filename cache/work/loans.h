/* Lends memory from the ledger to decoders and scans. One that finds no room waits, but only for a holder
 * that will make room soon enough: one of its lane, at work, at least as urgent, and with no far longer
 * input. If there is no such holder it goes ahead, which is how the ledger can be overdrawn by a window. */
#pragma once
#include "cache/work/budget.h"
#include "decode/base/lender.h"

typedef struct PfsLoans PfsLoans;

/* `reclaim` is asked to end one loan of the lane whose holder stands idle, and returns whether it has. */
PfsLoans *pfs_loans_new(PfsBudget *budget, bool (*reclaim)(void *data, unsigned lane), void *data);
void pfs_loans_free(PfsLoans *self);

/* Borrowed. */
PfsLender *pfs_loans_lender(PfsLoans *self);
