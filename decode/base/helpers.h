/* The interface through which a decoder gets *helpers*: other threads that take on some of its work. It never
 * depends on them. Whatever no helper has taken up, it does itself. */
#pragma once

typedef struct PfsHelpers PfsHelpers;

/* Both are safe from any thread. */
struct PfsHelpers {
    /* Has another thread call `run` at once, if a CPU has nothing better to do. It never queues and never
     * blocks. The caller must keep `data` alive until `run` has returned. */
    bool (*recruit)(PfsHelpers *self, void (*run)(void *data), void *data);

    /* Whether other work has come for the CPU. A helper asks between two pieces of work, and then returns. */
    bool (*are_wanted_elsewhere)(PfsHelpers *self);
};

/* Helpers for a program that decodes one thing at a time: each is a new thread, and none is ever called away.
 */
extern PfsHelpers pfs_unshared_helpers;
