/* Keeps in memory the decoded bytes of a stream so short that it would waste most of a chunk. They are kept
 * from the stream's scan, or a prefetch, until they are read. Safe from any thread. */
#pragma once
#include "cache/stream/state.h"

constexpr size_t PFS_SMALL_STREAM = PFS_CHUNK / 4;

/* Does nothing if there is no room. */
void pfs_small_stream_keep(PfsStream *stream, const uint8_t *data, size_t size);

/* False if the stream is not kept, or another thread is reading it. A read of all of it drops it. */
bool pfs_small_stream_read(PfsStream *stream, uint8_t *buffer, size_t length, uint64_t offset);

void pfs_small_stream_drop(PfsStream *stream);
