/* Guesses where a block starts in the middle of a deflate stream. */
#pragma once
#include "decode/deflate/codes.h"

constexpr size_t PFS_NO_START = SIZE_MAX;

/* Whether a dynamic block that is not the last could start with these bits. Only such blocks can be found, as
 * the other kinds have too short a header to tell from chance. */
static inline bool
pfs_start_is_findable(uint64_t word)
{
    return (word & 7) == 4;
}

/* Returns the first bit in the first `search_size` bytes where a findable block has a valid header, or else
 * PFS_NO_START. That header may run on to `size`. It overwrites `room`. */
size_t pfs_start_find(const uint8_t *data, size_t size, size_t search_size, PfsCodes *room);
