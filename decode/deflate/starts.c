/* Three sieves, each slower and finer than the last: the fixed fields, the precode, and the whole header. */
#include "decode/deflate/starts.h"

#include <pthread.h>

enum {
    STRIDE = 6, /* one word shows the fixed fields at each bit of this many bytes */
    REACH = STRIDE + 3 + 8,
    PRECODE_COUNT_AT = 13,
    PRECODE_AT = 17,
    COMPLETE = 128,
};

/* How much of a complete precode four lengths of three bits use up. More than all counts as a little more. */
static uint8_t shares[1 << 12];

static void
make_shares(void)
{
    for (unsigned lengths = 0; lengths < sizeof shares; lengths++) {
        unsigned share = 0;
        for (unsigned rest = lengths; rest > 0; rest >>= 3)
            share += (rest & 7) != 0 ? COMPLETE >> (rest & 7) : 0;
        shares[lengths] = MIN(share, COMPLETE + 1);
    }
}

/* Marks each bit where the type is right, and where the count of literal codes is not 287 or 288. */
static uint64_t
sift_fields(uint64_t word)
{
    uint64_t findable = ~word & ~word >> 1 & word >> 2;
    uint64_t too_many = word >> 4 & word >> 5 & word >> 6 & word >> 7;
    return pfs_low_bits(findable & ~too_many, 8 * STRIDE);
}

static bool
has_complete_precode(const uint8_t *data, size_t bit)
{
    unsigned count = 4 + (pfs_load_word(data + bit / 8) >> (bit % 8 + PRECODE_COUNT_AT) & 15);
    bit += PRECODE_AT;
    uint64_t lengths = pfs_low_bits(pfs_load_word(data + bit / 8) >> bit % 8, 3 * count);
    return shares[lengths & 0xfff] + shares[lengths >> 12 & 0xfff] + shares[lengths >> 24 & 0xfff] +
               shares[lengths >> 36 & 0xfff] + shares[lengths >> 48] ==
           COMPLETE;
}

size_t
pfs_start_find(const uint8_t *data, size_t size, size_t search_size, PfsCodes *room)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_shares);
    for (size_t at = 0; at < search_size && at + REACH <= size; at += STRIDE) {
        for (uint64_t marks = sift_fields(pfs_load_word(data + at)); marks != 0; marks &= marks - 1) {
            size_t bit = at * 8 + __builtin_ctzll(marks);
            if (!has_complete_precode(data, bit))
                continue;
            PfsBlockHeader header;
            if (bit / 8 < search_size &&
                pfs_block_header_read(&header, &(PfsBits){data, size, bit}, PFS_DEFLATE, room))
                return bit;
        }
    }
    return PFS_NO_START;
}
