#include "decode/deflate/piece.h"

#include <pthread.h>
#include <stdlib.h>

#include "decode/deflate/starts.h"

constexpr int FIRST_UNKNOWN = 256;
constexpr size_t MARK_SPACING = PFS_PIECE_BUFFER / PFS_PIECE_MARKS;
/* Within a long block, decoding pauses after this many cells. */
constexpr size_t STEP = 200 << 10;
/* How far a piece goes past its end for the sake of a block that can be found. */
constexpr uint64_t OVERRUN_BITS = 8 << 13;

constexpr int LANES = 16;
typedef uint16_t Cells __attribute__((vector_size(2 * LANES), aligned(1), may_alias));
typedef uint8_t Bytes __attribute__((vector_size(1 * LANES), aligned(1), may_alias));
/* How many cells are tested at once for unknown bytes. */
constexpr int GROUP = 64;

static uint16_t unknown_window[PFS_PIECE_WINDOW + PFS_HISTORY_SLACK];

static void
make_unknown_window(void)
{
    for (size_t i = 0; i < PFS_PIECE_WINDOW; i++)
        unknown_window[i] = FIRST_UNKNOWN + i;
}

PfsPiece *
pfs_piece_new(PfsSource *source, uint8_t *buffer)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_unknown_window);
    PfsPiece *self = g_new(PfsPiece, 1);
    self->buffer = buffer;
    atomic_init(&self->hurried, false);
    pfs_input_init(&self->input, source, 0);
    for (unsigned byte = 0; byte < FIRST_UNKNOWN; byte++)
        self->table[byte] = byte;
    return self;
}

void
pfs_piece_free(PfsPiece *self)
{
    pfs_input_clear(&self->input);
    free(self->buffer);
    g_free(self);
}

bool
pfs_piece_find_start(PfsPiece *self, uint64_t from_bit, uint64_t until_bit, uint64_t *start_bit)
{
    PfsInput *input = &self->input;
    pfs_input_seek(input, from_bit / 8);
    while (input->offset < until_bit / 8 && !self->hurried &&
           pfs_input_fill(input, 2 * PFS_BLOCK_HEADER_MAX, nullptr) &&
           input->available > PFS_BLOCK_HEADER_MAX) {
        size_t step = MIN(input->available - PFS_BLOCK_HEADER_MAX, until_bit / 8 - input->offset);
        size_t found = pfs_start_find(input->next, input->available, step, &self->blocks.codes);
        if (found != PFS_NO_START) {
            *start_bit = input->offset * 8 + found;
            return true;
        }
        pfs_input_skip(input, step);
    }
    return false;
}

static inline bool
is_group_known(const uint16_t *cells)
{
    uint16_t any = 0;
    for (size_t i = 0; i < GROUP; i++)
        any |= cells[i];
    return any < FIRST_UNKNOWN;
}

/* Taking two cells at once halves the loads and stores. It is right in either byte order. */
static inline void
look_up_group(uint8_t *bytes, const uint16_t *cells, const uint8_t *table)
{
#pragma GCC unroll 16
    for (size_t i = 0; i < GROUP; i += 2) {
        uint32_t pair;
        memcpy(&pair, cells + i, sizeof pair);
        uint16_t both = table[pair & 0xffff] | table[pair >> 16] << 8;
        memcpy(bytes + i, &both, sizeof both);
    }
}

/* The bytes may overlap the cells, if they start no later. */
static void
translate(uint8_t *bytes, const uint16_t *cells, size_t count, const uint8_t *table)
{
    for (; count >= GROUP; count -= GROUP, cells += GROUP, bytes += GROUP) {
        if (!is_group_known(cells)) {
            look_up_group(bytes, cells, table);
            continue;
        }
        for (size_t i = 0; i < GROUP / LANES; i++)
            ((Bytes *)bytes)[i] = __builtin_convertvector(((const Cells *)cells)[i], Bytes);
    }
    for (size_t i = 0; i < count; i++)
        bytes[i] = table[cells[i]];
}

/* Goes on in bytes if no later match can reach an unknown one. */
static void
narrow_if_known(PfsPiece *self, PfsCells *output)
{
    if (output->cell_size == 1 || output->size < PFS_PIECE_WINDOW)
        return;
    const uint16_t *window = (const uint16_t *)self->buffer + output->size - PFS_PIECE_WINDOW;
    for (size_t i = 0; i < PFS_PIECE_WINDOW; i += GROUP) {
        if (!is_group_known(window + i))
            return;
    }
    translate(self->last_window, window, PFS_PIECE_WINDOW, self->table);
    self->wide_size = output->size;
    *output = (PfsCells){.cell_size = 1,
                         .start = self->buffer + 2 * self->wide_size,
                         .history_end = self->last_window + PFS_PIECE_WINDOW,
                         .history_size = PFS_PIECE_WINDOW};
}

static bool
wants_next_block(PfsPiece *self, uint64_t until_bit)
{
    PfsInput *input = &self->input;
    if (self->hurried || !pfs_input_fill(input, 2, nullptr))
        return false;
    uint64_t word = pfs_bits_peek(&(PfsBits){input->next, input->available, self->blocks.shift});
    bool is_final = (word & 1) != 0;
    return !is_final && self->end_bit < until_bit + (pfs_start_is_findable(word) ? 0 : OVERRUN_BITS);
}

static void
mark(PfsPiece *self, size_t output)
{
    size_t last = self->mark_count > 0 ? self->marks[self->mark_count - 1].output : 0;
    if (output >= last + MARK_SPACING && self->mark_count < PFS_PIECE_MARKS)
        self->marks[self->mark_count++] =
            (PfsMark){output, pfs_blocks_position(&self->blocks), self->blocks.header_bit};
}

/* Returns whether the block is whole, and then counts it. */
static bool
decode_block(PfsPiece *self, PfsCells *output)
{
    size_t before = output->cell_size == 1 ? self->wide_size : 0;
    size_t room = (PFS_PIECE_BUFFER - 2 * before) / output->cell_size;
    mark(self, self->size);
    for (;;) {
        output->capacity = MIN(output->size + STEP, room);
        if (!pfs_blocks_decode(&self->blocks, output, nullptr))
            return false;
        if (!self->blocks.in_block)
            break;
        if (output->capacity == room)
            return false;
        if (pfs_blocks_allow_point(&self->blocks, before + output->size - self->size))
            mark(self, before + output->size);
    }
    self->size = before + output->size;
    self->end_bit = pfs_blocks_position(&self->blocks);
    return true;
}

bool
pfs_piece_decode(PfsPiece *self, uint64_t start_bit, uint64_t until_bit)
{
    PfsCells output = {.cell_size = 2,
                       .start = self->buffer,
                       .history_end = (const uint8_t *)(unknown_window + PFS_PIECE_WINDOW),
                       .history_size = PFS_PIECE_WINDOW};
    self->size = self->mark_count = 0;
    self->end_bit = start_bit;
    pfs_blocks_start(&self->blocks, &self->input, PFS_DEFLATE, start_bit);
    /* Looking for unknown bytes after each of many short blocks would take longer than decoding them. */
    for (size_t next_look = 0; wants_next_block(self, until_bit) && decode_block(self, &output);) {
        if (self->size >= next_look) {
            narrow_if_known(self, &output);
            next_look = self->size + PFS_PIECE_WINDOW;
        }
    }
    if (output.cell_size == 2)
        self->wide_size = self->size;
    while (self->mark_count > 0 && self->marks[self->mark_count - 1].output >= self->size)
        self->mark_count--;
    return self->size >= PFS_PIECE_WINDOW;
}

/* Puts a stretch of the output at `bytes`. */
static void
gather(const PfsPiece *self, uint8_t *bytes, size_t offset, size_t size)
{
    size_t wide = MIN(size, self->wide_size - MIN(offset, self->wide_size));
    if (wide > 0)
        translate(bytes, (const uint16_t *)self->buffer + offset, wide, self->table);
    if (wide < size)
        memmove(bytes + wide, self->buffer + self->wide_size + offset + wide, size - wide);
}

void
pfs_piece_set_window(PfsPiece *self, const uint8_t *window)
{
    memcpy(self->table + FIRST_UNKNOWN, window, PFS_PIECE_WINDOW);
    gather(self, self->last_window, self->size - PFS_PIECE_WINDOW, PFS_PIECE_WINDOW);
}

const uint8_t *
pfs_piece_resolve(PfsPiece *self, size_t offset, size_t size)
{
    if (offset >= self->wide_size)
        return self->buffer + self->wide_size + offset;
    gather(self, self->buffer + 2 * offset, offset, size);
    return self->buffer + 2 * offset;
}
