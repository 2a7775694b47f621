/* A *feed* hands a scan its decoded bytes, one block at a time. Once the output proves long, a helper thread
 * runs the decoder, so that the scanning thread can checksum, parse and store at the same time. While helpers
 * are decoding pieces of the input ahead (parallel.h), the scanning thread runs the decoder itself. */
#pragma once
#include "decode/base/decoder.h"

/* Every block but the last has this size. */
constexpr size_t PFS_FEED_BLOCK = PFS_BLOCK_CHUNKS * PFS_CHUNK;

/* Sees each decoded block once, in order, on the reading thread. Failure ends the stream. */
typedef bool (*PfsFeedTap)(void *data, const uint8_t *block, size_t size, uint64_t offset, GError **error);

typedef struct PfsFeed PfsFeed;

/* Both borrow their argument. A feed of a source skips without reading, and has no tap. */
PfsFeed *pfs_feed_from_decoder(PfsDecoder *decoder, PfsFeedTap tap, void *data);
PfsFeed *pfs_feed_from_source(PfsSource *source);
void pfs_feed_free(PfsFeed *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PfsFeed, pfs_feed_free)

/* Points *data at the bytes from `offset` to the end of their block, and returns their number: 0 at the
 * end or after a failure. They stay valid until a later block is asked for, and earlier blocks are gone. */
size_t pfs_feed_peek(PfsFeed *self, uint64_t offset, const uint8_t **data);

/* For the tap: the checksums of the block that it sees. A helper may have worked them out already. */
const PfsChunkSums *pfs_feed_chunk_sums(PfsFeed *self);

/* How far the stream is known to reach. It is the size once a peek has returned 0. */
uint64_t pfs_feed_reach(const PfsFeed *self);

/* Reads to the end, and reports what cut the stream short. */
[[nodiscard]] bool pfs_feed_finish(PfsFeed *self, GError **error);
