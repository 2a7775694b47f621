/* Opening and closing files. A mount normally answers `open` with ENOSYS, which makes the kernel stop sending
 * it: that saves two round trips a file, and lets warm data be read without calling us at all. A lazy mount
 * must answer it, because only then can the kernel be told to read past an estimated size. */
#pragma once
#include "fs/archive/lazy_reader.h"
#include "fs/fuse/session.h"

PfsHandles *pfs_handles_new(void);
void pfs_handles_free(PfsHandles *self);

void pfs_open_file(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file);
void pfs_open_folder(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file);
void pfs_flush_file(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file);
void pfs_release_file(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file);

/* A new reference, or nullptr unless a stand-in was opened. `file` may be nullptr. */
PfsLazyReader *pfs_reader_of(fuse_req_t request, const struct fuse_file_info *file);
