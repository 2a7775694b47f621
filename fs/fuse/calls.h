/* Keeps track of the kernel's requests that are in progress. Each has a thread of its own for as long as it
 * takes, so a slow one holds up no other. If the process that made a request is killed, the `interrupts`
 * thread answers at once, while the request's own thread finishes the work. */
#pragma once
#include "fs/fuse/session.h"

PfsCalls *pfs_calls_new(void);
void pfs_calls_free(PfsCalls *self);

typedef struct {
    PfsSession *session;
    PfsEntry entry; /* that the request is about */
    GError *error;

    fuse_req_t request;
    pid_t caller;
    uid_t user;
    bool claimed; /* whoever sets this answers; guarded by the lock of PfsCalls, like link */
    GList link;
} PfsCall;

/* Fails with ESTALE if the kernel names an entry that we do not have. */
bool pfs_call_begin(PfsCall *self, fuse_req_t request, fuse_ino_t id);

/* Returns the request, which must then be answered, or nullptr if it has been answered already. */
fuse_req_t pfs_call_claim(PfsCall *self);

/* Answers with self->error unless the request has been claimed. */
void pfs_call_end(PfsCall *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsCall, pfs_call_end)
