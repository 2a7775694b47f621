#include "cache/work/scheduler.h"

#include <sched.h>

#include "cache/work/time_slice.h"
#include "decode/base/lock.h"

constexpr int QUEUES = PFS_LATER + 1;
constexpr int MAX_QUEUED = 1024;
/* This many workers may be blocked and have their cores used by others. It bounds the requests in flight. */
constexpr int MAX_BLOCKED = 48;
/* A thread beyond one for each core ends after this long without a task. */
constexpr GTimeSpan SPARE_LIFE = 2 * G_TIME_SPAN_SECOND;

typedef struct {
    GList link;
    PfsTask task;
    PfsUrgency urgency;
    bool has_core;
    bool is_promised; /* someone waits for it to run, even after a stop */
    PfsScheduler *scheduler;
} Job;

struct PfsScheduler {
    PfsHelpers helpers;
    unsigned cores;
    _Atomic bool cancelled;

    pthread_mutex_t lock; /* guards the rest, of which the atomic ones may be read without it */
    pthread_cond_t has_ready, has_ended;
    GQueue queues[QUEUES];
    GQueue at_once;           /* for which no thread could be started yet */
    GQueue ready;             /* each has a thread on its way */
    _Atomic unsigned queued;  /* in `queues` */
    _Atomic unsigned working; /* workers that hold a core */
    _Atomic unsigned guests;  /* other threads that hold one */
    unsigned admitted;        /* workers that hold a core or are blocked */
    unsigned unfinished;      /* jobs that are ready or running */
    unsigned threads, spare;
    bool started, stopped;
    bool has_ended_thread;
    pthread_t ended_thread; /* the last to end, which nobody has joined yet */
};

static thread_local PfsUrgency own_urgency = PFS_DEMAND;
static thread_local PfsCore own_core;

static void dispatch(PfsScheduler *self, bool caller_is_spare);

static void
job_free(Job *job)
{
    if (job->task.release != nullptr)
        job->task.release(job->task.data);
    g_free(job);
}

/* Call it with the lock, which it releases meanwhile. */
static void
run_job(PfsScheduler *self, Job *job)
{
    bool has_core = job->has_core;
    bool wanted = !self->stopped || job->is_promised;
    pthread_mutex_unlock(&self->lock);
    own_urgency = job->urgency;
    own_core = (PfsCore){has_core ? self : nullptr, has_core};
    if (wanted)
        job->task.run(job->task.data);
    job_free(job);
    own_core = (PfsCore){};
    pthread_mutex_lock(&self->lock);
    self->working -= has_core;
    self->admitted -= has_core;
    if (--self->unfinished == 0 && self->stopped)
        pthread_cond_broadcast(&self->has_ended);
}

/* Each thread that ends joins the one before it, and pfs_scheduler_stop() joins the last. A detached thread
 * could still be freeing what a library keeps for it while the process exits and frees that too.
 * Call it with the lock, which it releases. */
static void
end_thread(PfsScheduler *self)
{
    bool has_earlier = self->has_ended_thread;
    pthread_t earlier = self->ended_thread;
    self->has_ended_thread = true;
    self->ended_thread = pthread_self();
    self->threads--;
    pthread_cond_broadcast(&self->has_ended);
    pthread_mutex_unlock(&self->lock);
    if (has_earlier)
        pthread_join(earlier, nullptr);
}

static void *
work(void *data)
{
    PfsScheduler *self = data;
    pfs_ask_for_long_time_slices();
    pthread_mutex_lock(&self->lock);
    for (bool expired = false;;) {
        GList *link = g_queue_pop_head_link(&self->ready);
        if (link != nullptr) {
            run_job(self, link->data);
            self->spare++;
            dispatch(self, true);
            expired = false;
        } else if (self->stopped || (expired && self->spare > self->cores)) {
            break;
        } else if (self->spare > self->cores) {
            expired = !pfs_wait_at_most(&self->has_ready, &self->lock, SPARE_LIFE);
        } else {
            pthread_cond_wait(&self->has_ready, &self->lock);
        }
    }
    self->spare--;
    end_thread(self);
    return nullptr;
}

/* A thread cannot leave the idle priority without privileges, so it ends with its job. */
static void *
work_idly(void *job)
{
    PfsScheduler *self = ((Job *)job)->scheduler;
    pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){});
    pthread_mutex_lock(&self->lock);
    run_job(self, job);
    end_thread(self);
    return nullptr;
}

/* An idle thread starts none, as that would inherit its priority. */
static bool
start_thread(PfsScheduler *self, const char *name, void *(*run)(void *), void *data)
{
    pthread_t thread;
    if (own_urgency == PFS_IDLE || !pfs_thread_start(&thread, name, run, data))
        return false;
    self->threads++;
    return true;
}

static bool
has_spare_thread(PfsScheduler *self)
{
    if (self->spare == 0 && start_thread(self, "worker", work, self))
        self->spare++;
    return self->spare > 0;
}

/* There must be a spare thread. */
static void
hand_over(PfsScheduler *self, Job *job, bool wake)
{
    self->spare--;
    self->unfinished++;
    self->working += job->has_core;
    self->admitted += job->has_core;
    g_queue_push_tail_link(&self->ready, &job->link);
    if (wake)
        pthread_cond_signal(&self->has_ready);
}

/* Guests hold up only shares of demand, which their callers can as well do themselves. They mostly wait for
 * what the other two queues bring. */
static GQueue *
next_queue(PfsScheduler *self)
{
    if (self->at_once.length > 0)
        return &self->at_once;
    if (self->working >= self->cores || self->admitted >= self->cores + MAX_BLOCKED)
        return nullptr;
    for (PfsUrgency urgency = PFS_DEMAND; urgency < QUEUES; urgency++) {
        if (self->queues[urgency].length > 0 &&
            (urgency != PFS_DEMAND || self->working + self->guests < self->cores))
            return &self->queues[urgency];
    }
    return nullptr;
}

static void
dispatch(PfsScheduler *self, bool caller_is_spare)
{
    for (GQueue *queue; self->started && (queue = next_queue(self)) != nullptr && has_spare_thread(self);) {
        self->queued -= queue != &self->at_once;
        hand_over(self, g_queue_pop_head_link(queue)->data, !caller_is_spare);
        caller_is_spare = false;
    }
}

static Job *
job_new(PfsScheduler *self, PfsUrgency urgency, PfsTask task)
{
    Job *job = g_new(Job, 1);
    *job = (Job){
        .link.data = job, .task = task, .urgency = urgency, .has_core = urgency < QUEUES, .scheduler = self};
    return job;
}

static bool
admit(PfsScheduler *self, Job *job)
{
    PFS_LOCKED(&self->lock);
    if (self->stopped)
        return false;
    if (job->urgency == PFS_IDLE) {
        bool started = start_thread(self, "idle-worker", work_idly, job);
        self->unfinished += started;
        return started;
    }
    /* What serves an idle task must not run at a higher priority than that. */
    if (job->has_core && (own_urgency == PFS_IDLE || self->queues[job->urgency].length >= MAX_QUEUED))
        return false;
    self->queued += job->has_core;
    g_queue_push_tail_link(job->has_core ? &self->queues[job->urgency] : &self->at_once, &job->link);
    dispatch(self, false);
    return true;
}

void
pfs_schedule(PfsScheduler *self, PfsUrgency urgency, PfsTask task)
{
    Job *job = job_new(self, urgency, task);
    if (!admit(self, job))
        job_free(job);
}

static bool
recruit(PfsHelpers *helpers, void (*run)(void *data), void *data)
{
    PfsScheduler *self = (PfsScheduler *)helpers;
    PFS_LOCKED(&self->lock);
    if (!self->started || self->stopped || own_urgency == PFS_IDLE || self->queued > 0 ||
        self->working + self->guests >= self->cores || !has_spare_thread(self))
        return false;
    Job *job = job_new(self, own_urgency, (PfsTask){run, nullptr, data});
    job->has_core = job->is_promised = true;
    hand_over(self, job, true);
    return true;
}

static bool
are_wanted_elsewhere(PfsHelpers *helpers)
{
    PfsScheduler *self = (PfsScheduler *)helpers;
    return self->queued > 0 || self->working + self->guests > self->cores;
}

PfsHelpers *
pfs_scheduler_helpers(PfsScheduler *self)
{
    return &self->helpers;
}

PfsUrgency
pfs_current_urgency(void)
{
    return own_urgency;
}

static void
count_core(PfsCore core, int change)
{
    if (core.scheduler == nullptr)
        return;
    PFS_LOCKED(&core.scheduler->lock);
    *(core.is_worker ? &core.scheduler->working : &core.scheduler->guests) += change;
    if (change < 0)
        dispatch(core.scheduler, false);
}

void
pfs_core_restore(const PfsCore *earlier)
{
    if (earlier->scheduler == own_core.scheduler)
        return;
    int code = errno;
    count_core(own_core, -1);
    own_core = *earlier;
    count_core(own_core, 1);
    errno = code;
}

PfsCore
pfs_current_core(void)
{
    return own_core;
}

PfsCore
pfs_core_change(PfsScheduler *scheduler)
{
    PfsCore earlier = own_core;
    if (own_urgency != PFS_IDLE)
        pfs_core_restore(&(PfsCore){scheduler, false});
    return earlier;
}

PfsScheduler *
pfs_scheduler_new(unsigned cores)
{
    PfsScheduler *self = g_new(PfsScheduler, 1);
    *self = (PfsScheduler){.helpers = {recruit, are_wanted_elsewhere},
                           .cores = cores,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .has_ready = PTHREAD_COND_INITIALIZER,
                           .has_ended = PTHREAD_COND_INITIALIZER};
    return self;
}

void
pfs_scheduler_start(PfsScheduler *self)
{
    PFS_LOCKED(&self->lock);
    self->started = true;
    has_spare_thread(self); /* for what idle tasks schedule */
    dispatch(self, false);
}

void
pfs_scheduler_cancel(PfsScheduler *self)
{
    self->cancelled = true;
}

bool
pfs_scheduler_check(PfsScheduler *self, GError **error)
{
    return !self->cancelled || pfs_fault(error, ECANCELED, "shutting down");
}

/* nullptr once there is none. */
static Job *
take_dropped(PfsScheduler *self)
{
    PFS_LOCKED(&self->lock);
    self->stopped = true;
    GList *link = g_queue_pop_head_link(&self->at_once);
    for (size_t i = 0; i < QUEUES && link == nullptr; i++) {
        link = g_queue_pop_head_link(&self->queues[i]);
        self->queued -= link != nullptr;
    }
    return link != nullptr ? link->data : nullptr;
}

void
pfs_scheduler_stop(PfsScheduler *self)
{
    pfs_scheduler_cancel(self);
    for (Job *job; (job = take_dropped(self)) != nullptr;)
        job_free(job);
    PFS_LOCKED(&self->lock);
    pthread_cond_broadcast(&self->has_ready);
    while (self->unfinished > 0 || self->threads > 0)
        pthread_cond_wait(&self->has_ended, &self->lock);
    if (self->has_ended_thread)
        pthread_join(self->ended_thread, nullptr);
    self->has_ended_thread = false;
}

void
pfs_scheduler_free(PfsScheduler *self)
{
    pfs_scheduler_stop(self);
    g_free(self);
}
