#include "decode/deflate/blocks.h"

#include <inttypes.h>

static bool
judge_truncated(const PfsInput *input, GError **error)
{
    return pfs_judge(error, PFS_DAMAGE_TRUNCATED, "deflate data ends at byte %" PRIu64 ", inside a block",
                     input->source->size);
}

static bool
judge_invalid(const PfsInput *input, GError **error)
{
    return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid deflate data at byte %" PRIu64, input->offset);
}

static void
move_to(PfsBlocks *self, uint64_t bit)
{
    pfs_input_seek(self->input, bit / 8);
    self->shift = bit % 8;
}

void
pfs_blocks_start(PfsBlocks *self, PfsInput *input, PfsDeflateKind kind, uint64_t bit)
{
    self->input = input;
    self->kind = kind;
    self->header_bit = bit;
    self->in_block = false;
    self->header = (PfsBlockHeader){};
    self->rest = (PfsMatch){};
    move_to(self, bit);
}

/* The bits hold a whole header or symbol, unless the input ends first. */
static bool
load_bits(PfsBlocks *self, PfsBits *bits, GError **error)
{
    PfsInput *input = self->input;
    bool loaded = pfs_input_fill(input, PFS_BLOCK_HEADER_MAX, error);
    *bits = (PfsBits){input->next, input->available, self->shift};
    return loaded;
}

static bool
read_header(PfsBlocks *self, GError **error)
{
    PfsBits bits;
    if (!load_bits(self, &bits, error))
        return false;
    self->in_block = true;
    if (!pfs_block_header_read(&self->header, &bits, self->kind, &self->codes))
        return pfs_bits_overran(&bits) ? judge_truncated(self->input, error)
                                       : judge_invalid(self->input, error);
    move_to(self, self->input->offset * 8 + bits.bit);
    return true;
}

bool
pfs_blocks_resume_inside(PfsBlocks *self, uint64_t bit, GError **error)
{
    if (!read_header(self, error))
        return false;
    move_to(self, bit);
    return self->header.codes != nullptr || judge_invalid(self->input, error);
}

static bool
copy_stored(PfsBlocks *self, PfsCells *output, GError **error)
{
    PfsInput *input = self->input;
    size_t *left = &self->header.stored_size;
    while (*left > 0 && output->size < output->capacity) {
        if (!pfs_input_fill(input, 1, error))
            return false;
        if (input->available == 0)
            return judge_truncated(input, error);
        size_t count = MIN(MIN(*left, input->available), output->capacity - output->size);
        if (output->cell_size == 1) {
            memcpy(output->start + output->size, input->next, count);
        } else {
            uint16_t *cells = (uint16_t *)output->start + output->size;
            const uint8_t *bytes = input->next;
            for (size_t i = 0; i < count; i++)
                cells[i] = bytes[i];
        }
        pfs_input_skip(input, count);
        output->size += count;
        *left -= count;
    }
    self->in_block = *left > 0;
    return true;
}

static bool
decode_symbols(PfsBlocks *self, PfsCells *output, GError **error)
{
    PfsInput *input = self->input;
    for (PfsBits bits; load_bits(self, &bits, error);) {
        bool is_last_input = input->available == pfs_input_remaining(input);
        PfsInflateStop stop = pfs_symbols_decode(self->header.codes, &bits, output, &self->rest);
        move_to(self, input->offset * 8 + bits.bit);
        if (stop == PFS_INFLATE_INVALID)
            return judge_invalid(input, error);
        if (stop != PFS_INFLATE_STARVED) {
            self->in_block = stop == PFS_INFLATE_FULL;
            return true;
        }
        if (is_last_input)
            return judge_truncated(input, error);
    }
    return false;
}

bool
pfs_blocks_decode(PfsBlocks *self, PfsCells *output, GError **error)
{
    if ((!self->in_block && !read_header(self, error)) ||
        !(self->header.codes != nullptr ? decode_symbols : copy_stored)(self, output, error))
        return false;
    if (!self->in_block)
        self->header_bit = pfs_blocks_position(self);
    return true;
}
