/* The checksums that an index keeps of decoded data: one for each chunk. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* The unit of checksums and of caching. */
constexpr size_t PFS_CHUNK = 32 << 10;

/* A scan takes its stream in blocks of this many chunks. */
constexpr int PFS_BLOCK_CHUNKS = 8;

typedef struct {
    uint32_t values[PFS_BLOCK_CHUNKS];
    size_t count;
    bool has_nul; /* found here, so that the thread that takes the blocks in order need not read them */
} PfsChunkSums;

uint32_t pfs_chunk_checksum(const void *chunk, size_t size);

/* The data is a block at most. Its last chunk may be short. */
void pfs_chunk_sums_compute(PfsChunkSums *self, const uint8_t *data, size_t size);
