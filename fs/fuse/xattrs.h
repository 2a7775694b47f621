/* Answers the requests for extended attributes. They show a file's verdict if it is not sound, the path of
 * its source file, and the mount's status. Under `allow_other` they also show ACLs, and under `owners` the
 * attributes that an archive stores for its members. */
#pragma once
#include "fs/fuse/session.h"

void pfs_get_xattr(fuse_req_t request, fuse_ino_t id, const char *name, size_t size);
void pfs_list_xattrs(fuse_req_t request, fuse_ino_t id, size_t size);
