#include "decode/deflate/inflate.h"

#include "decode/deflate/ahead.h"

/* Helpers get pieces only of a stream that has proved this long, and only if this much input remains. */
constexpr uint64_t OUTPUT_BEFORE_PIECES = 1 << 20;
constexpr uint64_t INPUT_WORTH_PIECES = 512 << 10;

/* Stored blocks are only copied, so closer points would cost more to pack than they ever save. */
constexpr uint64_t STORED_SPAN = 224 << 10;

struct PfsInflater {
    PfsDecoder *owner;
    PfsDeflateKind kind;
    uint64_t stream_output; /* where the output of the stream starts, and that of the current block */
    uint64_t block_output;
    uint64_t pause_output; /* where a step last ended between two blocks */

    PfsAhead *ahead;             /* or nullptr */
    const PfsChecksum *checksum; /* nullptr unless it may lend output */
    const PfsPiece *piece;       /* that it is delivering, or nullptr */
    unsigned next_mark;
    PfsPending slice; /* what remains to be copied */

    PfsBlocks blocks;
    /* The last output. It has room for two windows, so that short reads seldom move it. */
    size_t history_size;
    uint8_t history[];
};

static PfsInflater *
inflater_new(PfsDecoder *owner, PfsDeflateKind kind)
{
    PfsInflater *self = g_malloc(sizeof *self + 2 * pfs_deflate_window(kind) + PFS_HISTORY_SLACK);
    self->owner = owner;
    self->kind = kind;
    self->ahead = nullptr;
    self->checksum = nullptr;
    self->piece = nullptr;
    self->slice = (PfsPending){};
    return self;
}

static void
inflater_free(PfsInflater *self)
{
    g_clear_pointer(&self->ahead, pfs_ahead_free);
    g_free(self);
}

void
pfs_inflater_lend_output(PfsInflater *self, const PfsChecksum *checksum)
{
    self->checksum = checksum;
}

static void
remember(PfsInflater *self, const uint8_t *data, size_t size)
{
    size_t window = pfs_deflate_window(self->kind);
    size_t added = MIN(size, window);
    if (added == window || self->history_size + added > 2 * window) {
        memmove(self->history, self->history + self->history_size - (window - added), window - added);
        self->history_size = window - added;
    }
    if (added > 0)
        memcpy(self->history + self->history_size, data + size - added, added);
    self->history_size += added;
}

static void
start_at(PfsInflater *self, uint64_t bit)
{
    self->history_size = 0;
    self->stream_output = self->block_output = self->pause_output = self->owner->output;
    pfs_blocks_start(&self->blocks, &self->owner->input, self->kind, bit);
}

bool
pfs_inflater_start(PfsInflater *self, [[maybe_unused]] GError **error)
{
    start_at(self, self->owner->input.offset * 8);
    return true;
}

bool
pfs_inflater_resume(PfsInflater *self, const PfsSeekPoint *point, GError **error)
{
    start_at(self, point->context - 1);
    remember(self, point->state, point->state_size);
    return point->context - 1 == point->input_bit ||
           pfs_blocks_resume_inside(&self->blocks, point->input_bit, error);
}

static void
offer_point(PfsInflater *self)
{
    const PfsBlocks *blocks = &self->blocks;
    uint64_t output = self->owner->output;
    size_t size = MIN(self->history_size, pfs_deflate_window(self->kind));
    if (size > 0 && pfs_blocks_allow_point(blocks, output - self->block_output))
        pfs_points_offer(self->owner->points,
                         &(PfsSeekPoint){output, pfs_blocks_position(blocks), blocks->header_bit + 1,
                                         self->history + self->history_size - size, size});
}

/* A piece may refer to any byte of a window, so it is no use where a stream has less history than that. */
static bool
is_at_piece(PfsInflater *self, uint64_t output)
{
    return self->ahead != nullptr && !self->blocks.in_block &&
           output - self->stream_output >= PFS_PIECE_WINDOW &&
           pfs_ahead_has_piece_at(self->ahead, pfs_blocks_position(&self->blocks));
}

static void
keep_helpers_ahead(PfsInflater *self)
{
    PfsDecoder *owner = self->owner;
    bool suits = owner->output - self->stream_output >= OUTPUT_BEFORE_PIECES &&
                 owner->input.offset >= owner->parts_end;
    if (self->ahead == nullptr && suits && self->kind == PFS_DEFLATE && owner->crew != nullptr &&
        owner->points != nullptr && pfs_input_remaining(&owner->input) >= INPUT_WORTH_PIECES)
        self->ahead = pfs_ahead_new(owner, self->checksum);
    if (self->ahead != nullptr)
        pfs_ahead_advance(self->ahead, pfs_blocks_position(&self->blocks), owner->output, suits);
}

static void
take_piece(PfsInflater *self)
{
    PfsDecoder *owner = self->owner;
    self->piece =
        pfs_ahead_take(self->ahead, self->history + self->history_size - PFS_PIECE_WINDOW, owner->output);
    if (self->piece == nullptr)
        return;
    self->next_mark = 0;
    remember(self, self->piece->last_window, PFS_PIECE_WINDOW);
    self->block_output = owner->output + self->piece->size;
    pfs_blocks_start(&self->blocks, &owner->input, self->kind, self->piece->end_bit);
    pfs_ahead_advance(self->ahead, self->piece->end_bit, self->block_output, true);
}

/* Offers the marks that have their whole window in the slice, which is most of them. */
static void
offer_marks(PfsInflater *self, const PfsSlice *slice)
{
    for (; self->next_mark < self->piece->mark_count; self->next_mark++) {
        const PfsMark *mark = &self->piece->marks[self->next_mark];
        size_t at = mark->output - slice->offset;
        if (at >= slice->size)
            break;
        if (at >= PFS_PIECE_WINDOW)
            pfs_points_offer(self->owner->points,
                             &(PfsSeekPoint){self->owner->output + at, mark->bit, mark->header_bit + 1,
                                             slice->data + at - PFS_PIECE_WINDOW, PFS_PIECE_WINDOW});
    }
}

static void
take_slice(PfsInflater *self)
{
    PfsDecoder *owner = self->owner;
    const PfsSlice *slice = pfs_ahead_next_slice(self->ahead);
    owner->pending_sums = nullptr;
    if (slice == nullptr) {
        self->piece = nullptr;
        return;
    }
    offer_marks(self, slice);
    if (self->checksum == nullptr) {
        self->slice = (PfsPending){slice->data, slice->size};
        return;
    }
    owner->pending = (PfsPending){slice->data, slice->size};
    owner->pending_sums = &slice->chunk_sums;
    pfs_sum_append(&owner->sum, self->checksum->join, slice->sum, slice->size);
}

/* Whether to go on into the block that starts here, without ending the step. */
static bool
may_run_on(PfsInflater *self, uint64_t output)
{
    bool too_soon = self->blocks.header.codes == nullptr && output - self->pause_output < STORED_SPAN;
    bool pause =
        (!too_soon && pfs_points_wanted(self->owner->points, output, self->owner->input.offset, true)) ||
        is_at_piece(self, output);
    if (pause)
        self->pause_output = output;
    return !pause;
}

static bool
decode_blocks(PfsInflater *self, uint8_t *buffer, size_t length, size_t *count, bool *finished,
              GError **error)
{
    PfsDecoder *owner = self->owner;
    PfsBlocks *blocks = &self->blocks;
    PfsCells cells = {1, buffer, 0, length, self->history + self->history_size, self->history_size};
    for (bool more = true; more;) {
        bool sound = pfs_blocks_decode(blocks, &cells, error);
        *count = cells.size;
        if (!sound) {
            owner->cut_between_blocks = blocks->header_bit == owner->input.source->size * 8;
            return false;
        }
        *finished = pfs_blocks_have_ended(blocks);
        if (!blocks->in_block)
            self->block_output = owner->output + *count;
        more = !blocks->in_block && !*finished && may_run_on(self, owner->output + *count);
    }
    if (*finished)
        pfs_input_skip(&owner->input, blocks->shift > 0);
    else
        remember(self, buffer, *count);
    return true;
}

bool
pfs_inflater_step(PfsInflater *self, uint8_t *buffer, size_t length, size_t *count, bool *finished,
                  GError **error)
{
    PfsDecoder *owner = self->owner;
    if (self->slice.size > 0) {
        *count = MIN(length, self->slice.size);
        memcpy(buffer, pfs_pending_take(&self->slice, *count), *count);
        return true;
    }
    if (self->piece != nullptr) {
        take_slice(self);
        return true;
    }
    offer_point(self);
    if (is_at_piece(self, owner->output)) {
        take_piece(self);
        return true;
    }
    keep_helpers_ahead(self);
    return decode_blocks(self, buffer, length, count, finished, error);
}

PfsDecoder *
pfs_inflating_new_of_kind(PfsDeflateKind kind, size_t size, const PfsDecoderOps *ops,
                          const PfsDecoderSetup *setup, GError **error)
{
    g_autoptr(PfsDecoder) decoder = pfs_decoder_new(size, ops, setup);
    PfsInflating *self = (PfsInflating *)decoder;
    self->inflater = inflater_new(decoder, kind);
    self->in_stream = setup->from != nullptr && setup->from->context != 0;
    self->verifying = setup->from == nullptr || (setup->points != nullptr && !self->in_stream);
    if (self->in_stream && !pfs_inflater_resume(self->inflater, setup->from, error))
        return nullptr;
    return g_steal_pointer(&decoder);
}

PfsDecoder *
pfs_inflating_new(size_t size, const PfsDecoderOps *ops, const PfsDecoderSetup *setup, GError **error)
{
    return pfs_inflating_new_of_kind(PFS_DEFLATE, size, ops, setup, error);
}

void
pfs_inflating_clear(PfsDecoder *decoder)
{
    inflater_free(((PfsInflating *)decoder)->inflater);
}
