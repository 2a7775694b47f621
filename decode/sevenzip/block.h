/* Describes a *block* of a 7z, which 7-Zip's sources call a folder: the data of some members, end to end,
 * compressed as one. A *coder* is one step in decoding it, such as LZMA or AES. The coders form a tree, whose
 * inputs are one or more *packed streams*, which are ranges of the file. */
#pragma once
#include "decode/sevenzip/cursor.h"

/* 7-Zip's largest tree, BCJ2 with encryption, has 8 coders and 11 inputs. */
constexpr int PFS_7Z_CODERS_MAX = 32;
constexpr int PFS_7Z_INPUTS_MAX = 32;

typedef struct {
    uint64_t method;
    Pfs7zCursor properties;
    unsigned first_input;
    unsigned input_count;
    uint64_t size; /* of its output */
} Pfs7zCoder;

typedef struct {
    bool packed;
    unsigned index; /* of the packed stream, or else of the coder that writes it */
} Pfs7zInput;

typedef struct {
    unsigned coder_count;
    unsigned input_count;
    unsigned packed_count;
    unsigned root; /* the coder that gives the block's output */
    Pfs7zCoder coders[PFS_7Z_CODERS_MAX];
    Pfs7zInput inputs[PFS_7Z_INPUTS_MAX];
    uint64_t
        bounds[PFS_7Z_INPUTS_MAX + 1]; /* in the file: where each packed stream starts, and the last ends */
    uint64_t member_count;
    bool has_crc;
    uint32_t crc;
} Pfs7zBlock;

/* Reads the coders and how they are joined. The sizes and all after `inputs` come from other lists. */
[[nodiscard]] bool pfs_7z_read_coders(Pfs7zCursor *cursor, Pfs7zBlock *block, GError **error);

static inline uint64_t
pfs_7z_block_size(const Pfs7zBlock *block)
{
    return block->coders[block->root].size;
}
