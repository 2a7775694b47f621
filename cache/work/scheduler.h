/* Runs tasks on worker threads, the most urgent first. Whoever needs a result computes it on their own
 * thread, so nobody ever waits for a task that is still queued. Workers get the cores that those threads
 * leave free. Safe from any thread. */
#pragma once
#include <glib.h>

#include "decode/base/error.h"
#include "decode/base/helpers.h"

typedef enum {
    /* These three wait for a core, and get one in this order. */
    PFS_DEMAND, /* a share of what a caller is doing now */
    PFS_AHEAD,  /* short work whose result will be wanted in a moment */
    PFS_LATER,  /* work of any length whose result may be wanted */

    /* These two start on a thread of their own, and count for no core. */
    PFS_AT_ONCE, /* for work that mostly waits, and may even hang */
    PFS_IDLE,    /* it runs only while nothing else on the machine wants the CPU or the disk */
} PfsUrgency;

typedef struct {
    void (*run)(void *data);
    /* May be nullptr. It is called in any case, while `run` is not if the queue is too long or has stopped.
     */
    GDestroyNotify release;
    void *data;
} PfsTask;

typedef struct PfsScheduler PfsScheduler;

/* Tasks only queue until pfs_scheduler_start(), which must follow any fork. */
PfsScheduler *pfs_scheduler_new(unsigned cores);
void pfs_scheduler_start(PfsScheduler *self);

static inline PfsScheduler *
pfs_scheduler_new_started(unsigned cores)
{
    PfsScheduler *self = pfs_scheduler_new(cores);
    pfs_scheduler_start(self);
    return self;
}

/* From now on pfs_scheduler_check() fails with ECANCELED. Long work calls that between its steps. */
void pfs_scheduler_cancel(PfsScheduler *self);
[[nodiscard]] bool pfs_scheduler_check(PfsScheduler *self, GError **error);

/* Cancels, drops the queued tasks and waits for the running ones. */
void pfs_scheduler_stop(PfsScheduler *self);

/* Stops it first. */
void pfs_scheduler_free(PfsScheduler *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsScheduler, pfs_scheduler_free)

void pfs_schedule(PfsScheduler *self, PfsUrgency urgency, PfsTask task);

/* Free cores, for a decoder that can use them. Borrowed. */
PfsHelpers *pfs_scheduler_helpers(PfsScheduler *self);

/* That of the task which this thread runs. On any other thread it is PFS_DEMAND. */
PfsUrgency pfs_current_urgency(void);

/* The core that a thread holds. */
typedef struct {
    PfsScheduler *scheduler; /* nullptr if it holds none */
    bool is_worker;
} PfsCore;

PfsCore pfs_current_core(void);
PfsCore pfs_core_change(PfsScheduler *scheduler);
void pfs_core_restore(const PfsCore *earlier);

/* Until the end of the enclosing block, this thread keeps a core busy, so fewer helpers are sent. */
#define PFS_BUSY(scheduler)                                                                                  \
    PfsCore G_PASTE(core_, __LINE__) __attribute__((cleanup(pfs_core_restore), unused)) =                    \
        pfs_core_change(scheduler)

/* Until the end of the enclosing block, this thread waits for a slow device, and a task may have its core. */
#define PFS_BLOCKED PFS_BUSY(nullptr)
