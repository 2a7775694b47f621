/* The daemon parses untrusted files, so once mounted it gives up running programs, opening sockets, and
 * writing anywhere but its cache. Whatever the kernel does not support is done without. */
#pragma once
#include "cache/stream/cache.h"

/* It binds the calling thread and those that start later. */
void pfs_sandbox_enter(const PfsCache *cache);
