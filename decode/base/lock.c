#include "decode/base/lock.h"

#include <signal.h>

typedef struct {
    const char *name;
    void *(*run)(void *data);
    void *data;
} Start;

/* A thread names itself, because to name another takes a write to /proc, which the sandbox forbids. */
static void *
run_named(void *data)
{
    Start start = *(Start *)data;
    g_free(data);
    pthread_setname_np(pthread_self(), start.name);
    return start.run(start.data);
}

bool
pfs_thread_start(pthread_t *thread, const char *name, void *(*run)(void *data), void *data)
{
    Start *start = g_new(Start, 1);
    *start = (Start){name, run, data};
    sigset_t all;
    sigset_t usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    bool started = pthread_create(thread, nullptr, run_named, start) == 0;
    pthread_sigmask(SIG_SETMASK, &usual, nullptr);
    if (!started)
        g_free(start);
    return started;
}
