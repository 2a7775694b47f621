/* Sends the kernel what it has not asked for: orders to drop names and contents that have changed, and bytes
 * for its page cache that a reader will soon want. It also runs the `clock` thread. */
#pragma once
#include "fs/fuse/session.h"

/* Becomes the view's client and starts the clock. `on_exit` is called from it once libfuse wants to stop. */
PfsNotices *pfs_notices_new(PfsSession *session, void (*on_exit)(void *data), void *data);
void pfs_notices_free(PfsNotices *self);

/* Without opendir the kernel keeps a listing until the folder's mtime changes, which misses too much. This
 * has it dropped shortly. The next listing then also renews all its names in one go. */
void pfs_notices_expire_listing(PfsNotices *self, fuse_ino_t folder);
