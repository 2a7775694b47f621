/* Scraps: whole streams so short that they would waste most of a chunk. Each is kept from its scan until it
 * is read, and together they take at most half of the memory budget. Safe from any thread. */
#pragma once
#include "cache/stream/stream.h"

#define PFS_SCRAP_MAX (PFS_CHUNK / 4)

/* Does nothing if there is no room. */
void pfs_scrap_keep(PfsStream *stream, const uint8_t *data, size_t size);

/* False if the stream has no scrap, or another thread is reading it. A read of all of it drops it. */
bool pfs_scrap_read(PfsStream *stream, uint8_t *buffer, size_t length, uint64_t offset);

void pfs_scrap_drop(PfsStream *stream);
