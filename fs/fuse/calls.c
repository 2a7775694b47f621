#include "fs/fuse/calls.h"

#include <signal.h>

#include "decode/base/lock.h"

constexpr GTimeSpan POLL_INTERVAL = 30 * G_TIME_SPAN_MILLISECOND;

struct PfsCalls {
    pthread_t thread;
    pthread_mutex_t lock; /* guards the rest; taken inside libfuse's lock on a request */
    pthread_cond_t changed;
    GQueue interrupted;
    bool stopping;
};

#define BIT(signal) ((uint64_t)1 << ((signal) - 1))
#define HARMLESS_SIGNALS                                                                                     \
    (BIT(SIGCHLD) | BIT(SIGCONT) | BIT(SIGSTOP) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU) | BIT(SIGURG) | \
     BIT(SIGWINCH))

static uint64_t
signals_in(const char *status, const char *field)
{
    const char *line = strstr(status, field);
    return line != nullptr ? g_ascii_strtoull(line + strlen(field), nullptr, 16) : 0;
}

/* The kernel interrupts a request once, for any signal. Only a fatal one may end it: a program that handles
 * signals does not expect EINTR from a file. A fatal one shows as SIGKILL only if it dumps no core and no
 * other was pending. */
static bool
is_being_killed(pid_t caller)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", caller);
    g_autofree char *status = nullptr;
    if (!g_file_get_contents(path, &status, nullptr, nullptr))
        return false;
    uint64_t pending = signals_in(status, "\nSigPnd:") | signals_in(status, "\nShdPnd:");
    uint64_t survived = signals_in(status, "\nSigBlk:") | signals_in(status, "\nSigIgn:") |
                        signals_in(status, "\nSigCgt:") | HARMLESS_SIGNALS;
    return (pending & ~survived) != 0;
}

static void
unlist(PfsCalls *calls, PfsCall *call)
{
    if (g_steal_pointer(&call->link.data) != nullptr)
        g_queue_unlink(&calls->interrupted, &call->link);
}

static void
on_interrupt([[maybe_unused]] fuse_req_t request, void *data)
{
    PfsCall *call = data;
    PfsCalls *calls = call->session->calls;
    PFS_LOCKED(&calls->lock);
    if (call->claimed || call->link.data != nullptr)
        return;
    call->link.data = call;
    g_queue_push_tail_link(&calls->interrupted, &call->link);
    pthread_cond_signal(&calls->changed);
}

/* nullptr when the mount ends. */
static fuse_req_t
next_abandoned(PfsCalls *self)
{
    PFS_LOCKED(&self->lock);
    while (!self->stopping) {
        for (GList *link = self->interrupted.head; link != nullptr; link = link->next) {
            PfsCall *call = link->data;
            if (is_being_killed(call->caller)) {
                call->claimed = true;
                unlist(self, call);
                return call->request;
            }
        }
        if (self->interrupted.length > 0)
            pfs_wait_at_most(&self->changed, &self->lock, POLL_INTERVAL);
        else
            pthread_cond_wait(&self->changed, &self->lock);
    }
    return nullptr;
}

static void *
release_killed_callers(void *calls)
{
    for (fuse_req_t request; (request = next_abandoned(calls)) != nullptr;)
        fuse_reply_err(request, EINTR);
    return nullptr;
}

PfsCalls *
pfs_calls_new(void)
{
    PfsCalls *self = g_new(PfsCalls, 1);
    *self = (PfsCalls){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    if (!pfs_thread_start(&self->thread, "interrupts", release_killed_callers, self))
        g_error("cannot start a thread");
    return self;
}

void
pfs_calls_free(PfsCalls *self)
{
    {
        PFS_LOCKED(&self->lock);
        self->stopping = true;
        pthread_cond_signal(&self->changed);
    }
    pthread_join(self->thread, nullptr);
    g_free(self);
}

/* libfuse starts the threads that answer calls, and gives them no name. */
static void
name_this_thread(void)
{
    static thread_local bool named;
    if (!named)
        named = pthread_setname_np(pthread_self(), "call") == 0;
}

bool
pfs_call_begin(PfsCall *self, fuse_req_t request, fuse_ino_t id)
{
    name_this_thread();
    PfsSession *session = fuse_req_userdata(request);
    *self = (PfsCall){.session = session,
                      .entry = pfs_view_find(session->view, id),
                      .request = request,
                      .caller = fuse_req_ctx(request)->pid,
                      .user = fuse_req_ctx(request)->uid};
    fuse_req_interrupt_func(request, on_interrupt, self);
    return self->entry.node != nullptr || pfs_fault(&self->error, ESTALE, "an unknown inode");
}

fuse_req_t
pfs_call_claim(PfsCall *self)
{
    {
        PFS_LOCKED(&self->session->calls->lock);
        if (self->claimed)
            return nullptr;
        self->claimed = true;
        unlist(self->session->calls, self);
    }
    /* This waits for a callback that is running, which must not outlive the call. */
    fuse_req_interrupt_func(self->request, nullptr, nullptr);
    return self->request;
}

void
pfs_call_end(PfsCall *self)
{
    fuse_req_t request = pfs_call_claim(self);
    int code = self->error != nullptr && self->error->code > 0 ? self->error->code : EIO;
    if (request != nullptr && (code == EIO || code == ENOMEM || code == EMFILE) && self->error != nullptr &&
        self->entry.node != nullptr && pfs_verdict_is_usable(pfs_entry_verdict(self->entry).kind)) {
        g_autofree char *path = pfs_entry_source_path(self->entry);
        g_warning("%s: %s", *path != '\0' ? path : ".", self->error->message);
    }
    /* ENOSYS would turn the operation off for good. */
    if (request != nullptr)
        fuse_reply_err(request, code == ENOSYS || code == ECANCELED ? EIO : code);
    g_clear_error(&self->error);
    pfs_entry_clear(&self->entry);
}
