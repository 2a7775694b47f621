/* A *crew* is the threads that help one scan (helpers.h), and a *chore* is one kind of work that they can do
 * for it. All chores share one crew, so that the scan as a whole never keeps more threads busy than it may.
 * The scanning thread is not in the crew, and does whatever the crew leaves undone. */
#pragma once
#include <glib.h>

#include "decode/base/helpers.h"

typedef struct PfsCrew PfsCrew;

/* A kind of work. Whoever has such work embeds this, zeroed but for the first two fields. */
typedef struct PfsChore PfsChore;
struct PfsChore {
    /* Does one piece of the work, or returns false if there is none. Several helpers may call it at once. */
    bool (*work)(void *data);
    void *data;

    PfsChore *next; /* these three are the crew's */
    unsigned workers;
    bool withdrawn;
};

/* Nobody is recruited until there is work. */
PfsCrew *pfs_crew_new(PfsHelpers *helpers, unsigned most_helpers);
/* Waits for the helpers to leave. Every chore must have been withdrawn. */
void pfs_crew_free(PfsCrew *self);

void pfs_crew_add(PfsCrew *self, PfsChore *chore);
/* Waits until no helper is at the chore. */
void pfs_crew_withdraw(PfsCrew *self, PfsChore *chore);

/* Says that there is work for `hands` helpers at once: wakes those that rest, and tries to recruit the
 * others. Returns whether the crew has any helper. */
bool pfs_crew_call(PfsCrew *self, unsigned hands);

/* Whether a helper should return from its chore soon. */
bool pfs_crew_is_called_away(PfsCrew *self);
