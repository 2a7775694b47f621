#include "decode/base/chunks.h"

#include <glib.h>
#include <string.h>
#include <xxhash.h>

/* This makes XXH3 choose the CPU's widest instructions. The values stay the same. */
#ifdef PFS_HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

uint32_t
pfs_chunk_checksum(const void *chunk, size_t size)
{
    return (uint32_t)XXH3_64bits(chunk, size);
}

void
pfs_chunk_sums_compute(PfsChunkSums *self, const uint8_t *data, size_t size)
{
    g_assert(size <= PFS_BLOCK_CHUNKS * PFS_CHUNK);
    self->count = 0;
    self->has_nul = memchr(data, 0, size) != nullptr;
    for (size_t done = 0; done < size; done += PFS_CHUNK)
        self->values[self->count++] = pfs_chunk_checksum(data + done, MIN(PFS_CHUNK, size - done));
}
