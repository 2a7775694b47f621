/* Our own decoder of deflate data. It goes block by block, and can stop and resume between any two symbols.
 * Its caller keeps the *history*, the latest output, from which matches copy. */
#pragma once
#include "decode/base/input.h"
#include "decode/deflate/symbols.h"

typedef struct {
    PfsInput *input; /* stands at the byte that holds the next bit */
    PfsDeflateKind kind;
    unsigned shift;      /* how many bits of that byte are used up */
    uint64_t header_bit; /* where the current block starts */
    bool in_block;       /* its header has been read */
    PfsBlockHeader header;
    PfsMatch rest;
    PfsCodes codes;
} PfsBlocks;

/* Moves the input to the header of a block. */
void pfs_blocks_start(PfsBlocks *self, PfsInput *input, PfsDeflateKind kind, uint64_t bit);

/* After that, reads the header and moves on to the symbol at `bit`. */
[[nodiscard]] bool pfs_blocks_resume_inside(PfsBlocks *self, uint64_t bit, GError **error);

/* Decodes until the output is full, or until the block ends, which clears `in_block`. A few cells may stay
 * free, unless the output was empty. On damage, the output has all that precedes it. */
[[nodiscard]] bool pfs_blocks_decode(PfsBlocks *self, PfsCells *output, GError **error);

static inline uint64_t
pfs_blocks_position(const PfsBlocks *self)
{
    return self->input->offset * 8 + self->shift;
}

static inline bool
pfs_blocks_have_ended(const PfsBlocks *self)
{
    return !self->in_block && self->header.is_final;
}

/* Only a block with this much output gets seek points inside it. Others soon have one at their end. */
constexpr uint64_t PFS_DEFLATE_LONG_BLOCK = 384 << 10;

/* Whether a seek point may lie where decoding stands, after that much output from the current block. */
static inline bool
pfs_blocks_allow_point(const PfsBlocks *self, uint64_t block_output)
{
    return self->in_block ? block_output >= PFS_DEFLATE_LONG_BLOCK && self->rest.length == 0
                          : !self->header.is_final;
}
