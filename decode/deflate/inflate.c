#include "decode/deflate/inflate.h"

#include "decode/deflate/blocks.h"

struct PfsInflater {
    PfsDecoder *owner;
    PfsDeflateKind kind;
    uint64_t block_output; /* where the current block's output starts */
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
    return self;
}

PfsInflater *
pfs_inflater_new(PfsDecoder *owner)
{
    return inflater_new(owner, PFS_DEFLATE);
}

void
pfs_inflater_free(PfsInflater *self)
{
    g_free(self);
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
    self->block_output = self->owner->output;
    pfs_blocks_start(&self->blocks, &self->owner->input, self->kind, bit);
}

bool
pfs_inflater_start(PfsInflater *self, G_GNUC_UNUSED GError **error)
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

/* The history must end at the point. */
static void
offer_point(PfsInflater *self, uint64_t output, uint64_t bit, uint64_t header_bit)
{
    size_t size = MIN(self->history_size, pfs_deflate_window(self->kind));
    const uint8_t *window = self->history + self->history_size - size;
    if (size > 0)
        pfs_points_offer(self->owner->points, &(PfsSeekPoint){output, bit, header_bit + 1, window, size});
}

/* Whether to go on into the block that starts here, without ending the step. */
static bool
may_run_on(PfsInflater *self, uint64_t output)
{
    return !pfs_points_wanted(self->owner->points, output, self->owner->input.offset, true);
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
        if (!sound)
            return false;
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
    PfsBlocks *blocks = &self->blocks;
    if (pfs_blocks_allow_point(blocks, owner->output - self->block_output))
        offer_point(self, owner->output, pfs_blocks_position(blocks), blocks->header_bit);
    return decode_blocks(self, buffer, length, count, finished, error);
}

PfsDecoder *
pfs_inflating_new(size_t size, const PfsDecoderOps *ops, const PfsDecoderSetup *setup, GError **error)
{
    g_autoptr(PfsDecoder) decoder = pfs_decoder_new(size, ops, setup);
    PfsInflating *self = (PfsInflating *)decoder;
    self->inflater = pfs_inflater_new(decoder);
    self->in_stream = setup->from != NULL && setup->from->context != 0;
    self->verifying = setup->from == NULL || setup->points != NULL;
    if (self->in_stream && !pfs_inflater_resume(self->inflater, setup->from, error))
        return NULL;
    return g_steal_pointer(&decoder);
}

void
pfs_inflating_clear(PfsDecoder *decoder)
{
    pfs_inflater_free(((PfsInflating *)decoder)->inflater);
}
