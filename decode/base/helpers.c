#include "decode/base/helpers.h"

#include "decode/base/lock.h"

typedef struct {
    void (*run)(void *data);
    void *data;
} Errand;

static void *
run_errand(void *data)
{
    g_autofree Errand *errand = data;
    errand->run(errand->data);
    return nullptr;
}

static bool
recruit([[maybe_unused]] PfsHelpers *self, void (*run)(void *data), void *data)
{
    Errand *errand = g_new(Errand, 1);
    *errand = (Errand){run, data};
    pthread_t thread;
    if (pfs_thread_start(&thread, "helper", run_errand, errand))
        return pthread_detach(thread) == 0;
    g_free(errand);
    return false;
}

static bool
never([[maybe_unused]] PfsHelpers *self)
{
    return false;
}

PfsHelpers pfs_unshared_helpers = {recruit, never};
