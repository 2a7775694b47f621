/* The extended attributes that a mount shows. */
#pragma once
#include "fs/fuse/session.h"

void pfs_get_xattr(fuse_req_t request, fuse_ino_t id, const char *name, size_t size);
void pfs_list_xattrs(fuse_req_t request, fuse_ino_t id, size_t size);
