/* A *piece* is a run of whole blocks from the middle of a deflate stream. It is decoded before its window,
 * the 32 KiB of output that precede it, is known.
 *
 * Its output therefore begins as 16-bit *cells*, in which 256 + i stands for byte i of that window. Once a
 * whole window of cells holds only known bytes, it goes on in bytes. When the window is known, a table turns
 * the cells into bytes. */
#pragma once
#include <stdatomic.h>

#include "decode/deflate/blocks.h"

/* The size of a piece's buffer. */
constexpr size_t PFS_PIECE_BUFFER = 8 << 20;
constexpr int PFS_PIECE_MARKS = 256;
/* There are no pieces of Deflate64, as its window has more bytes than a cell has values. */
constexpr size_t PFS_PIECE_WINDOW = PFS_DEFLATE_WINDOW;

/* A place that can become a seek point. */
typedef struct {
    size_t output; /* within the piece */
    uint64_t bit;
    uint64_t header_bit;
} PfsMark;

typedef struct {
    uint8_t *buffer;
    PfsInput input;
    PfsBlocks blocks;
    atomic_bool hurried; /* another thread sets this to make it stop at the next block */

    uint64_t end_bit;
    size_t size;
    size_t wide_size; /* how many of the first bytes are cells of 16 bits */
    unsigned mark_count;
    PfsMark marks[PFS_PIECE_MARKS];

    uint8_t table[256 + PFS_PIECE_WINDOW];
    uint8_t last_window[PFS_PIECE_WINDOW + PFS_HISTORY_SLACK];
} PfsPiece;

/* Takes over the buffer, which came from malloc(). */
PfsPiece *pfs_piece_new(PfsSource *source, uint8_t *buffer);
void pfs_piece_free(PfsPiece *self);

/* Looks for a block that starts between two bits. */
bool pfs_piece_find_start(PfsPiece *self, uint64_t from_bit, uint64_t until_bit, uint64_t *start_bit);

/* Decodes up to the first block from `until_bit` on that a search would find. It ends early, and reports
 * nothing, before a block that is the stream's last, does not fit, is damaged or cannot be read. Returns
 * false if it has less than a window of output. */
bool pfs_piece_decode(PfsPiece *self, uint64_t start_bit, uint64_t until_bit);

/* Takes the whole window that precedes the piece, and works out `last_window`. */
void pfs_piece_set_window(PfsPiece *self, const uint8_t *window);

/* After that, turns a stretch of the output into bytes where it lies, and returns them. Stretches must not
 * overlap, and several threads may do one each. */
const uint8_t *pfs_piece_resolve(PfsPiece *self, size_t offset, size_t size);
