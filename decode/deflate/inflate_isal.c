/* ISA-L has no call that stops at the end of a block or resumes inside one. This file gets both from the
 * public fields of its state, which no other file touches; the tests hold the result against zlib.
 *
 * To stop, a block is "held": marked as the final one, with at least one decoded byte left inside ISA-L.
 * It then halts in ISAL_BLOCK_INPUT_DONE with the bit position and the window intact. Holding costs an
 * extra copy, so it starts only when a point is due. Where blocks are long (`igzip -0` writes only one),
 * each is held from its header on, so that points can also be taken inside it. */
#include "decode/deflate/inflate.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <string.h>

#define UNKNOWN UINT64_MAX

const char pfs_inflater_name[] = "ISA-L";

struct PfsInflater {
    PfsDecoder *owner;
    bool held;
    bool failed;          /* invalid data follows the pending bytes */
    bool forced;          /* the held block is not really the final one */
    bool short_blocks;    /* the last held block was not long */
    uint64_t header_bit;  /* of the held block, or UNKNOWN */
    uint64_t held_output; /* where holding began */
    uint64_t stop_bit;    /* where the forced block ended, or UNKNOWN */
    size_t window_size;
    uint8_t window[PFS_DEFLATE_WINDOW]; /* as of the last stop */
    struct inflate_state state;
};

uint32_t
pfs_crc32(uint32_t crc, const void *data, size_t length)
{
    return crc32_gzip_refl(crc, data, length);
}

uint32_t
pfs_adler32(uint32_t adler, const void *data, size_t length)
{
    return isal_adler32(adler, data, length);
}

PfsInflater *
pfs_inflater_new(PfsDecoder *owner)
{
    PfsInflater *self = g_new(PfsInflater, 1);
    self->owner = owner;
    self->short_blocks = false;
    return self;
}

void
pfs_inflater_free(PfsInflater *self)
{
    g_free(self);
}

static size_t
pending(const PfsInflater *self)
{
    return self->state.tmp_out_valid - self->state.tmp_out_processed;
}

static uint64_t
bit_position(const PfsInflater *self)
{
    return self->owner->input.offset * 8 - self->state.read_in_length;
}

static bool
move_to_bit(PfsInflater *self, uint64_t bit, GError **error)
{
    PfsInput *input = &self->owner->input;
    pfs_input_seek(input, bit / 8);
    if (!pfs_input_fill(input, 1, error))
        return false;
    if (input->available == 0)
        return pfs_inflate_truncated(input, error);
    self->state.read_in = input->next[0] >> bit % 8;
    self->state.read_in_length = 8 - (int)(bit % 8);
    pfs_input_skip(input, 1);
    return true;
}

/* Starts at a block's header, with self->window as the history. */
static bool
enter_block(PfsInflater *self, uint64_t bit, uint64_t output, bool hold, GError **error)
{
    isal_inflate_init(&self->state);
    isal_inflate_set_dict(&self->state, self->window, self->window_size);
    if (!move_to_bit(self, bit, error))
        return false;
    self->failed = false;
    self->held = hold;
    self->held_output = output;
    self->header_bit = hold ? bit : UNKNOWN;
    self->stop_bit = UNKNOWN;
    self->forced = hold && (self->state.read_in & 1) == 0;
    self->state.read_in |= hold;
    return true;
}

bool
pfs_inflater_start(PfsInflater *self, GError **error)
{
    PfsDecoder *owner = self->owner;
    self->window_size = 0;
    bool hold = owner->points != NULL && !self->short_blocks &&
                pfs_input_remaining(&owner->input) > PFS_DEFLATE_LONG_BLOCK;
    return enter_block(self, owner->input.offset * 8, owner->output, hold, error);
}

/* The literal at `place` in an entry of the lookup table, or -1. Bits 26 and 27 count the entry's symbols,
 * bit 25 marks a long code, and every symbol but the last is a literal of eight bits. */
static int
literal_in(uint32_t entry, unsigned place)
{
    unsigned count = (entry >> 25 & 1) != 0 ? 0 : entry >> 26 & 3;
    unsigned symbol = (entry & 0x1ffffff) >> 8 * place;
    return place + 1 < count || (place < count && symbol <= UINT8_MAX) ? (int)(symbol & UINT8_MAX) : -1;
}

/* ISA-L decodes up to three symbols at once, and drops them all if the input ends in the last. A literal
 * was complete if it is the same whether zeros or ones follow the input. */
static void
recover_last_literals(struct inflate_state *state)
{
    const uint32_t *table = state->lit_huff_code.short_code_lookup;
    unsigned all = (1u << ISAL_DECODE_LONG_BITS) - 1;
    unsigned known = (1u << MIN(state->read_in_length, ISAL_DECODE_LONG_BITS)) - 1;
    uint32_t with_zeros = table[state->read_in & known];
    uint32_t with_ones = table[(state->read_in | ~known) & all];
    for (unsigned place = 0; place < 2; place++) {
        int literal = literal_in(with_zeros, place);
        if (literal < 0 || literal != literal_in(with_ones, place))
            break;
        state->tmp_out_buffer[state->tmp_out_valid++] = literal;
    }
    state->read_in = 0;
    state->read_in_length = 0;
}

/* ISA-L counts a match as output before it finds its distance invalid, and leaves those bytes unwritten. A
 * scan takes back as much as one can cover. A later read must not: it stops within what the scan kept. */
static void
retract_last_match(PfsInflater *self, size_t *count, size_t produced)
{
    size_t suspect = MIN(produced, ISAL_DEF_MAX_MATCH);
    size_t held = MIN(suspect, pending(self));
    self->state.tmp_out_valid -= (int32_t)held;
    *count -= suspect - held;
}

static bool
run(PfsInflater *self, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    PfsInput *input = &self->owner->input;
    struct inflate_state *state = &self->state;
    if (!pfs_input_fill(input, 1, error))
        return false;
    size_t was_pending = pending(self);
    bool starved = input->available == 0;
    state->next_in = (uint8_t *)input->next;
    state->avail_in = input->available;
    state->next_out = buffer;
    state->avail_out = MIN(length, G_MAXINT32);
    int status = isal_inflate(state);
    *count = state->next_out - buffer;
    /* Some versions give bytes back at the end, so this may move backwards. */
    pfs_input_seek(input, input->offset + input->available - state->avail_in);

    if (status != ISAL_DECOMP_OK) {
        if (self->owner->points != NULL)
            retract_last_match(self, count, *count + pending(self) - was_pending);
        self->failed = true;
        self->held = false;
        return true;
    }
    bool stuck = *count == 0 && pending(self) == was_pending && state->block_state < ISAL_BLOCK_INPUT_DONE;
    if (starved && stuck) {
        if (pending(self) == 0 && state->block_state == ISAL_BLOCK_CODED)
            recover_last_literals(state);
        /* Let the last held byte out before giving up. */
        if (pending(self) == 0)
            return pfs_inflate_truncated(input, error);
        self->held = false;
    }
    return true;
}

bool
pfs_inflater_resume(PfsInflater *self, const PfsSeekPoint *point, GError **error)
{
    uint64_t header_bit = point->context - 1;
    self->window_size = MIN(point->state_size, sizeof self->window);
    if (self->window_size > 0)
        memcpy(self->window, point->state, self->window_size);
    if (!enter_block(self, header_bit, point->output, false, error))
        return false;
    if (header_bit == point->input_bit)
        return true;

    /* Let ISA-L build the block's tables, then forget what it went on to decode. */
    struct inflate_state *state = &self->state;
    uint8_t nothing;
    size_t count;
    if (!pfs_input_fill(&self->owner->input, ISAL_DEF_MAX_HDR_SIZE, error) ||
        !run(self, &nothing, 0, &count, error))
        return false;
    if (self->failed || state->block_state != ISAL_BLOCK_CODED)
        return pfs_inflate_invalid(&self->owner->input, error);
    state->block_state = ISAL_BLOCK_NEW_HDR;
    state->tmp_out_processed = state->tmp_out_valid;
    isal_inflate_set_dict(state, self->window, self->window_size);
    state->block_state = ISAL_BLOCK_CODED;
    return move_to_bit(self, point->input_bit, error);
}

/* The point after all that ISA-L has decoded. Valid while a block is held. */
static PfsSeekPoint
current_point(const PfsInflater *self, uint64_t delivered, uint64_t header_bit)
{
    size_t size = MIN((size_t)self->state.tmp_out_valid, PFS_DEFLATE_WINDOW);
    return (PfsSeekPoint){delivered + pending(self), bit_position(self), header_bit + 1,
                          self->state.tmp_out_buffer + self->state.tmp_out_valid - size, size};
}

static bool
step_held(PfsInflater *self, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    struct inflate_state *state = &self->state;
    if (!run(self, buffer, pending(self) > 0 ? MIN(length, pending(self) - 1) : 0, count, error))
        return false;

    uint64_t delivered = self->owner->output + *count;
    bool inside =
        self->held && (state->block_state == ISAL_BLOCK_CODED || state->block_state == ISAL_BLOCK_TYPE0);
    bool is_long = delivered - self->held_output >= PFS_DEFLATE_LONG_BLOCK;
    if (inside && pending(self) > 0 && !state->bfinal) {
        state->bfinal = true;
        self->forced = true;
    } else if (inside && is_long && self->header_bit != UNKNOWN) {
        PfsSeekPoint point = current_point(self, delivered, self->header_bit);
        pfs_points_offer(self->owner->points, &point);
    } else if (state->block_state >= ISAL_BLOCK_INPUT_DONE) {
        self->held = false;
        self->short_blocks = !is_long;
        if (self->forced && state->block_state == ISAL_BLOCK_INPUT_DONE) {
            self->stop_bit = bit_position(self);
            PfsSeekPoint point = current_point(self, delivered, self->stop_bit);
            pfs_points_offer(self->owner->points, &point);
            memcpy(self->window, point.state, point.state_size);
            self->window_size = point.state_size;
        }
    }
    return true;
}

/* What precedes the damage must come out however small the reads are, as the scan has counted it. */
static bool
step_failed(PfsInflater *self, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    *count = MIN(pending(self), length);
    memcpy(buffer, self->state.tmp_out_buffer + self->state.tmp_out_processed, *count);
    self->state.tmp_out_processed += (int32_t)*count;
    return *count > 0 || pfs_inflate_invalid(&self->owner->input, error);
}

bool
pfs_inflater_step(PfsInflater *self, uint8_t *buffer, size_t length, size_t *count, bool *finished,
                  GError **error)
{
    PfsDecoder *owner = self->owner;
    struct inflate_state *state = &self->state;
    if (self->failed)
        return step_failed(self, buffer, length, count, error);
    if (!self->held && !self->forced && state->block_state < ISAL_BLOCK_INPUT_DONE &&
        pfs_input_remaining(&owner->input) > 0 &&
        pfs_points_wanted(owner->points, owner->output, owner->input.offset, true)) {
        self->held = true;
        self->held_output = owner->output;
    }
    if (!(self->held ? step_held : run)(self, buffer, length, count, error))
        return false;
    if (self->failed || state->block_state != ISAL_BLOCK_FINISH)
        return true;

    uint64_t output = owner->output + *count;
    if (self->stop_bit != UNKNOWN)
        return enter_block(self, self->stop_bit, output, !self->short_blocks, error);
    if (self->forced) /* an empty block cannot be held: run through it again */
        return enter_block(self, self->header_bit, output, false, error);
    pfs_input_seek(&owner->input, (bit_position(self) + 7) / 8);
    *finished = true;
    return true;
}
