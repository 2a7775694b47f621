/* Decodes the symbols of one Huffman block, from memory to memory. */
#pragma once
#include "decode/deflate/codes.h"

/* How many bytes after a history must be readable. */
constexpr int PFS_HISTORY_SLACK = 128;

/* Where the output goes. Its cells are bytes, or else have 16 bits, so that they can also stand for bytes
 * that are not known yet. All counts are in cells. */
typedef struct {
    size_t cell_size;
    uint8_t *start;
    size_t size; /* so far; what lies beyond it, up to the capacity, may be overwritten with anything */
    size_t capacity;
    const uint8_t *history_end; /* of the cells that precede `start` in the stream */
    size_t history_size;
} PfsCells;

/* What remains of a match that did not fit. */
typedef struct {
    size_t length;
    size_t distance;
} PfsMatch;

typedef enum {
    PFS_INFLATE_BLOCK_ENDED,
    PFS_INFLATE_FULL,
    PFS_INFLATE_STARVED,
    PFS_INFLATE_INVALID,
} PfsInflateStop;

/* Decodes until it must stop, and leaves the input at the first symbol that it has not used. The result does
 * not depend on how the input and the output are divided among calls. It leaves a part of a match in `rest`
 * only if that match began the output. */
PfsInflateStop pfs_symbols_decode(const PfsCodes *codes, PfsBits *input, PfsCells *output, PfsMatch *rest);

/* Keeps to the instructions that every CPU has. Tests set it, between scans. */
extern bool pfs_symbols_stay_portable;
