/* What a file system is known to give. One that is not known is trusted for nothing. */
#pragma once
#include <stdbool.h>

/* Whether the open file lies on a file system that this kernel alone writes. Only there does a lease show
 * that nobody is writing a file: FUSE grants one without asking its server, and NFS knows nothing of other
 * hosts. */
bool pfs_is_on_local_disk(int fd);
