/* The `fuse-keeper` process. The daemon gives up the right to unmount (sandbox.h), so this small process
 * keeps it. It parses no files, and so needs no sandbox itself.
 *
 * It unmounts when asked. If the daemon is killed, it aborts the FUSE connection: a thread that was pushing
 * bytes into the page cache may be waiting, unkillably, on a read that nobody is left to answer. The dead
 * mount stays in place, so that programs get an error and not an empty folder. */
#pragma once
#include "fs/fuse/session.h"

/* Asks the kernel alone, as the daemon may not be answering. 0 on failure. */
dev_t pfs_device_at(int folder, const char *path);

/* Call it after mounting, from the thread that lives longest and before any other starts. Returns its pid. */
pid_t pfs_keeper_start(struct fuse_session *fuse, const PfsMountOptions *options, dev_t device,
                       GError **error);

bool pfs_connection_has_ended(struct fuse_session *fuse);

/* Unmounts unless that has happened, and waits for the keeper to end. */
void pfs_keeper_finish(pid_t keeper);
