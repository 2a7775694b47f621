/* The interface through which a decoder borrows large amounts of memory. All the decoders of a mount or
 * command share one lender, which keeps them within the ledger (cache/work/loans.h). */
#pragma once
#include <glib.h>
#include <stdint.h>

/* Memory without which its holder cannot work, such as a decoder's window. */
typedef struct {
    /* The holder sets these. Loans wait only for others of their lane, as a decoder would otherwise wait for
     * ever for the one that reads from it. */
    unsigned lane;
    uint64_t input_size;    /* tells how long the loan will last */
    _Atomic uint64_t steps; /* rises while the holder works */

    /* These are the lender's. */
    uint64_t size;
    GList link;
    bool urgent;
    uint64_t seen_steps;
    gint64 seen_at;
} PfsLoan;

typedef struct PfsLender PfsLender;

/* All are safe from any thread. */
struct PfsLender {
    /* Repays the loan, and then takes it anew unless `size` is 0. It may wait for other loans to end. */
    void (*lend)(PfsLender *self, PfsLoan *loan, uint64_t size);

    /* For memory that only makes decoding faster. It never waits, and is false if there is no room. */
    bool (*take_spare)(PfsLender *self, uint64_t size);
    void (*return_spare)(PfsLender *self, uint64_t size);
};
