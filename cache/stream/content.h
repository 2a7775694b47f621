/* Reads a stream that has its index. The chunks come from memory, from the spill file, or from a decoder.
 * This also decides where newly decoded chunks are kept. */
#pragma once
#include "cache/stream/state.h"

/* Keeps a scan's output for the read that is likely to follow. */
void pfs_stream_keep_scanned(PfsStream *self, const PfsScanOutput *output);

/* Fails with PFS_BAD_INDEX if the input does not decode to what the index describes. */
[[nodiscard]] bool pfs_stream_read(PfsStream *self, PfsIndex *index, uint8_t *buffer, size_t length,
                                   uint64_t offset, GError **error);

/* Decodes whatever the cache lacks of a range that starts at a chunk. */
void pfs_stream_decode_missing(PfsStream *self, uint64_t start, uint64_t end, bool to_disk);

/* Frees what the stream holds in the cache, other than memory, which ages out. */
void pfs_stream_drop(PfsStream *self);

/* Whether the stream has chunks, and any of them is cheap to decode again. */
bool pfs_index_has_quick_access(const PfsIndex *index);
