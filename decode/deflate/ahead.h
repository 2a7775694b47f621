/* Lets helper threads decode pieces (piece.h) of one deflate stream ahead of a scan.
 *
 * A helper picks a place far enough ahead, guesses where a block starts there, and decodes a piece. The
 * scan's own decoder, the *owner*, uses the piece only if it arrives at exactly that bit between two blocks.
 * The owner decodes all else itself, which is also cheaper. So a wrong guess costs only time, and the owner
 * alone meets any damage. */
#pragma once
#include "decode/base/decoder.h"
#include "decode/deflate/checksum.h"
#include "decode/deflate/piece.h"

typedef struct PfsAhead PfsAhead;

/* A stretch of a piece's output, which lies within one block of the scan's feed. */
typedef struct {
    const uint8_t *data;
    size_t size;
    size_t offset; /* within the piece */
    uint32_t sum;
    PfsChunkSums chunk_sums; /* only if it fills that block */
} PfsSlice;

/* The owner must have a crew. If `checksum` is not nullptr, each slice gets its sums. Only the owner's thread
 * may call these functions. */
PfsAhead *pfs_ahead_new(PfsDecoder *owner, const PfsChecksum *checksum);
void pfs_ahead_free(PfsAhead *self);

/* Says how far the owner has come, and calls for helpers if new pieces are allowed and worth their while. */
void pfs_ahead_advance(PfsAhead *self, uint64_t bit, uint64_t output, bool allowed);

/* Whether a piece starts at this bit, where the owner stands between two blocks. */
bool pfs_ahead_has_piece_at(PfsAhead *self, uint64_t bit);

/* If so, takes as much of it as is decoded, or returns nullptr if that is too little. The window and the
 * count of output are the owner's. The piece is valid until its slices have run out. */
const PfsPiece *pfs_ahead_take(PfsAhead *self, const uint8_t *window, uint64_t output);

/* The next slice of that piece, valid until the next call, or nullptr after the last. */
const PfsSlice *pfs_ahead_next_slice(PfsAhead *self);
