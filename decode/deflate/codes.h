/* The header of a deflate block (RFC 1951), and the tables that decode its Huffman codes. It accepts exactly
 * the headers that zlib does. */
#pragma once
#include <glib.h>
#include <stdint.h>
#include <string.h>

typedef enum {
    PFS_DEFLATE,
    PFS_DEFLATE64, /* zip's method 9, which has a window of 64 KiB and matches as long */
} PfsDeflateKind;

constexpr size_t PFS_DEFLATE_WINDOW = 32 << 10;

static inline size_t
pfs_deflate_window(PfsDeflateKind kind)
{
    return kind == PFS_DEFLATE ? PFS_DEFLATE_WINDOW : 2 * PFS_DEFLATE_WINDOW;
}

/* Input that is read from the lowest bit of each byte up. */
typedef struct {
    const uint8_t *data;
    size_t size;
    size_t bit; /* the next one */
} PfsBits;

static inline uint64_t
pfs_load_word(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return GUINT64_FROM_LE(word);
}

/* The next 57 bits or more. Zeros follow the end. */
static inline uint64_t
pfs_bits_peek(const PfsBits *self)
{
    size_t at = self->bit / 8;
    if (G_LIKELY(at + 8 <= self->size))
        return pfs_load_word(self->data + at) >> self->bit % 8;
    uint64_t word = 0;
    for (size_t i = self->size; i > at; i--)
        word = word << 8 | self->data[i - 1];
    return word >> self->bit % 8;
}

static inline bool
pfs_bits_overran(const PfsBits *self)
{
    return self->bit > self->size * 8;
}

static inline uint64_t
pfs_low_bits(uint64_t word, unsigned count)
{
    return word & ((UINT64_C(1) << count) - 1);
}

/* A table is indexed by the next bits of input. A longer code goes on in a subtable, of which there can be
 * one for every two symbols. */
constexpr int PFS_LONGEST_CODE = 15;
constexpr int PFS_LITERAL_BITS = 12;
constexpr int PFS_DISTANCE_BITS = 8;
constexpr int PFS_LITERAL_SYMBOLS = 288;
constexpr int PFS_DISTANCE_SYMBOLS = 32;
#define PFS_TABLE_SIZE(bits, symbols) ((1 << (bits)) + ((symbols) / 2 << (PFS_LONGEST_CODE - (bits))))

/* An entry of the literal table stands for one or two literals, for a length, or for a literal and a length.
 *
 *     bits  0 to  5   how many bits of input it takes, with the extra bits of a length or distance
 *     bits  6 to  7   how many literals it has
 *     bits  8 to 11   how many bits of input precede the extra bits
 *     bits 12 to 15   the flags below
 *     bits 16 to 23   the first literal
 *     bits 24 to 31   the second literal, or the least length less 3
 *
 * The upper half of any other entry is one number: the least distance, or where the subtable starts. */
enum {
    PFS_ENTRY_LITERAL = 1 << 6,
    PFS_ENTRY_MATCH = 1 << 12,
    PFS_ENTRY_SUBTABLE = 1 << 13, /* bits 8 to 11 say how many bits index it */
    PFS_ENTRY_END = 1 << 14,
    /* Alone, this marks an invalid code. With PFS_ENTRY_MATCH, it is the long length of Deflate64. */
    PFS_ENTRY_RARE = 1 << 15,
};

constexpr int PFS_SHORTEST_MATCH = 3;

static inline unsigned
pfs_entry_bits(uint32_t entry)
{
    return entry & 63;
}

static inline unsigned
pfs_entry_literals(uint32_t entry)
{
    return entry >> 6 & 3;
}

/* The value of the extra bits, where `word` begins with the entry's code. */
static inline size_t
pfs_entry_extra(uint32_t entry, uint64_t word)
{
    return pfs_low_bits(word, pfs_entry_bits(entry)) >> (entry >> 8 & 15);
}

/* Follows an entry that has PFS_ENTRY_SUBTABLE. The result counts the bits of the whole code. */
static inline uint32_t
pfs_entry_follow(const uint32_t *table, uint32_t entry, uint64_t word, unsigned table_bits)
{
    return table[(entry >> 16) + pfs_low_bits(word >> table_bits, entry >> 8 & 15)];
}

typedef struct {
    uint32_t literals[PFS_TABLE_SIZE(PFS_LITERAL_BITS, PFS_LITERAL_SYMBOLS)];
    uint32_t distances[PFS_TABLE_SIZE(PFS_DISTANCE_BITS, PFS_DISTANCE_SYMBOLS)];
    uint8_t lengths[PFS_LITERAL_SYMBOLS + PFS_DISTANCE_SYMBOLS]; /* of the codes, literals first */
    size_t window;                                               /* no distance is longer */
} PfsCodes;

/* No header has more bytes. */
constexpr int PFS_BLOCK_HEADER_MAX = 600;

typedef struct {
    bool is_final;
    const PfsCodes *codes; /* nullptr for a stored block */
    size_t stored_size;
} PfsBlockHeader;

/* Builds a dynamic block's tables in `room`. It returns false for an invalid header, and also for one that is
 * cut short, in which case the input has overrun. */
bool pfs_block_header_read(PfsBlockHeader *self, PfsBits *input, PfsDeflateKind kind, PfsCodes *room);
