#include "decode/base/crew.h"

#include <stdint.h>

#include "decode/base/lock.h"

/* In microseconds. A resting helper still holds a CPU, so it often asks whether that is wanted elsewhere, and
 * it leaves if no work comes. */
constexpr int NAP = 2000;
constexpr int LONGEST_REST = 50000;
constexpr int RECRUITING_PAUSE = 1000; /* after a refusal */

struct PfsCrew {
    PfsHelpers *helpers;
    unsigned most_helpers;

    pthread_mutex_t
        lock; /* guards the rest and the crew's fields in each chore; no other is taken under it */
    PfsChore *chores;
    unsigned present;
    uint64_t calls;
    gint64 next_recruiting;
    bool disbanded;
    pthread_cond_t called;
    pthread_cond_t left; /* a helper has left a withdrawn chore, or the crew */
};

PfsCrew *
pfs_crew_new(PfsHelpers *helpers, unsigned most_helpers)
{
    PfsCrew *self = g_new0(PfsCrew, 1);
    self->helpers = helpers;
    self->most_helpers = most_helpers;
    pthread_mutex_init(&self->lock, nullptr);
    pthread_cond_init(&self->called, nullptr);
    pthread_cond_init(&self->left, nullptr);
    return self;
}

void
pfs_crew_free(PfsCrew *self)
{
    {
        PFS_LOCKED(&self->lock);
        g_assert(self->chores == nullptr);
        self->disbanded = true;
        pthread_cond_broadcast(&self->called);
        while (self->present > 0)
            pthread_cond_wait(&self->left, &self->lock);
    }
    pthread_cond_destroy(&self->left);
    pthread_cond_destroy(&self->called);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

void
pfs_crew_add(PfsCrew *self, PfsChore *chore)
{
    PFS_LOCKED(&self->lock);
    chore->next = self->chores;
    self->chores = chore;
}

void
pfs_crew_withdraw(PfsCrew *self, PfsChore *chore)
{
    PFS_LOCKED(&self->lock);
    chore->withdrawn = true;
    while (chore->workers > 0)
        pthread_cond_wait(&self->left, &self->lock);
    for (PfsChore **link = &self->chores; *link != nullptr; link = &(*link)->next) {
        if (*link == chore) {
            *link = chore->next;
            break;
        }
    }
}

bool
pfs_crew_is_called_away(PfsCrew *self)
{
    return self->helpers->are_wanted_elsewhere(self->helpers);
}

/* Call it with the lock, which it releases while it works. */
static bool
work_at_first_chore(PfsCrew *self)
{
    bool worked = false;
    for (PfsChore *chore = self->chores; chore != nullptr && !worked; chore = chore->next) {
        if (chore->withdrawn)
            continue;
        chore->workers++;
        pthread_mutex_unlock(&self->lock);
        worked = chore->work(chore->data);
        pthread_mutex_lock(&self->lock);
        if (--chore->workers == 0 && chore->withdrawn)
            pthread_cond_broadcast(&self->left);
    }
    return worked;
}

/* Works or takes a nap. Returns false if the helper is no longer needed. */
static bool
take_turn(PfsCrew *self, gint64 *last_needed)
{
    PFS_LOCKED(&self->lock);
    uint64_t calls = self->calls;
    bool needed = work_at_first_chore(self) || self->calls != calls;
    gint64 now = g_get_monotonic_time();
    if (needed) {
        *last_needed = now;
    } else if (!self->disbanded) {
        pfs_wait_at_most(&self->called, &self->lock, NAP);
    }
    return !self->disbanded && (self->calls != calls || now - *last_needed < LONGEST_REST);
}

static void
help(void *data)
{
    PfsCrew *self = data;
    gint64 last_needed = g_get_monotonic_time();
    while (!pfs_crew_is_called_away(self) && take_turn(self, &last_needed))
        continue;
    PFS_LOCKED(&self->lock);
    self->present--;
    pthread_cond_broadcast(&self->left);
}

bool
pfs_crew_call(PfsCrew *self, unsigned hands)
{
    PFS_LOCKED(&self->lock);
    self->calls++;
    for (unsigned i = 0; i < MIN(hands, self->present); i++)
        pthread_cond_signal(&self->called);
    /* The count of trials is fixed, as those who come may leave again at once. */
    unsigned wanted = MIN(hands, self->most_helpers);
    for (unsigned trial = self->present;
         trial < wanted && self->present < wanted && g_get_monotonic_time() >= self->next_recruiting;
         trial++) {
        self->present++;
        pthread_mutex_unlock(&self->lock);
        bool recruited = self->helpers->recruit(self->helpers, help, self);
        pthread_mutex_lock(&self->lock);
        if (!recruited) {
            self->present--;
            self->next_recruiting = g_get_monotonic_time() + RECRUITING_PAUSE;
            break;
        }
    }
    return self->present > 0;
}
