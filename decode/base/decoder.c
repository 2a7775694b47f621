#include "decode/base/decoder.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "decode/base/trailer.h"

constexpr size_t HUGE_PAGE = 2 << 20;
constexpr uint64_t LONG_INPUT = 64 << 10;

/* What one decoder may borrow where there is no lender. */
constexpr uint64_t UNSHARED_SPARE = 128 << 20;

/* A window takes memory only as it fills, and real data packs no better than this. */
constexpr int BEST_RATIO = 8192;

bool
pfs_decoder_reserve_window(PfsDecoder *self, uint64_t size, GError **error)
{
    const PfsDecodeOptions *options = self->options;
    if (size > options->max_window)
        return pfs_judge(error, PFS_UNREADABLE_LIMIT,
                         "a decoder window of %" PRIu64 " bytes exceeds max_window=%" PRIu64, size,
                         options->max_window);
    if (size <= self->window)
        return true;
    self->window = size;
    uint64_t input_size = self->input.source->size;
    if (options->lender != nullptr)
        options->lender->lend(options->lender, &self->loan,
                              input_size < size / BEST_RATIO ? input_size * BEST_RATIO : size);
    return true;
}

void *
pfs_decoder_allocate(const PfsDecoder *self, size_t size)
{
    void *memory;
    if (size < HUGE_PAGE || self->input.source->size < LONG_INPUT)
        return malloc(size);
    if (posix_memalign(&memory, HUGE_PAGE, size) != 0)
        return nullptr;
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

unsigned
pfs_decoder_borrow(PfsDecoder *self, uint64_t unit, unsigned least, unsigned most)
{
    PfsLender *lender = self->options->lender;
    if (lender == nullptr)
        return UNSHARED_SPARE / unit < least ? 0 : MIN(UNSHARED_SPARE / unit, most);
    for (unsigned units = most; units >= MAX(least, 1); units--) {
        if (lender->take_spare(lender, units * unit)) {
            self->borrowed += units * unit;
            return units;
        }
    }
    return 0;
}

static void
repay(PfsDecoder *self)
{
    PfsLender *lender = self->options->lender;
    if (self->borrowed > 0)
        lender->return_spare(lender, self->borrowed);
    if (self->window > 0 && lender != nullptr)
        lender->lend(lender, &self->loan, 0);
}

void *
pfs_decoder_new(size_t size, const PfsDecoderOps *ops, const PfsDecoderSetup *setup)
{
    PfsDecoder *self = g_malloc0(size);
    self->ops = ops;
    self->options = setup->options;
    self->points = setup->points;
    self->sum = PFS_SUM_INIT;
    self->depth = self->loan.lane = setup->depth;
    self->loan.input_size = setup->input->size;
    self->output = setup->from != nullptr ? setup->from->output : 0;
    pfs_input_init(&self->input, setup->input, setup->from != nullptr ? setup->from->input_bit / 8 : 0);
    return self;
}

void
pfs_decoder_free(PfsDecoder *self)
{
    if (self->ops->clear != nullptr)
        self->ops->clear(self);
    g_clear_pointer(&self->inner, pfs_decoder_free);
    if (self->parallel != nullptr)
        self->free_parallel(self->parallel);
    if (self->owns_crew)
        pfs_crew_free(self->crew);
    repay(self);

    pfs_sum_clear(&self->sum);
    pfs_input_clear(&self->input);
    g_free(self);
}

void
pfs_decoder_offer_point(PfsDecoder *self, uint64_t context)
{
    pfs_points_offer(self->points,
                     &(PfsSeekPoint){self->output, self->input.offset * 8, context, nullptr, 0});
}

/* If `in_place` is not nullptr, it may be pointed at the decoder's own memory. */
static bool
read_output(PfsDecoder *self, uint8_t *buffer, size_t length, const uint8_t **in_place, size_t *count,
            GError **error)
{
    bool sound = true;
    for (*count = 0; sound && *count < length && !self->ended;) {
        size_t step = MIN(length - *count, self->pending.size);
        if (self->inner != nullptr && self->inner->crew == nullptr)
            self->inner->crew = self->crew;
        if (step == length && in_place != nullptr)
            *in_place = pfs_pending_take(&self->pending, step);
        else if (step > 0)
            memcpy(buffer + *count, pfs_pending_take(&self->pending, step), step);
        else
            sound = self->ops->decode(self, buffer + *count, length - *count, &step, error);
        atomic_fetch_add_explicit(&self->loan.steps, 1, memory_order_relaxed);
        *count += step;
        self->output += step;
    }
    return sound;
}

bool
pfs_decoder_read(PfsDecoder *self, void *buffer, size_t length, size_t *count, GError **error)
{
    return read_output(self, buffer, length, nullptr, count, error);
}

bool
pfs_decoder_read_in_place(PfsDecoder *self, void *buffer, size_t length, const uint8_t **data, size_t *count,
                          GError **error)
{
    *data = buffer;
    return read_output(self, buffer, length, data, count, error);
}

void
pfs_decoder_form_crew(PfsDecoder *self)
{
    const PfsDecodeOptions *options = self->options;
    self->owns_crew = options->threads > 1 && options->helpers != nullptr;
    if (self->owns_crew)
        self->crew = pfs_crew_new(options->helpers, options->threads - 1);
}

bool
pfs_decoder_is_split(const PfsDecoder *self)
{
    return self->input.offset < self->parts_end || self->has_pieces_ahead ||
           (self->inner != nullptr && pfs_decoder_is_split(self->inner));
}

void
pfs_decoder_count_piece(const PfsDecoder *self)
{
    if (self->options->pieces_used != nullptr)
        ++*self->options->pieces_used;
}

static bool
skip_zeros(PfsInput *input, GError **error)
{
    for (size_t zeros = 1; zeros > 0; pfs_input_skip(input, zeros)) {
        if (!pfs_input_fill(input, 1, error))
            return false;
        for (zeros = 0; zeros < input->available && input->next[zeros] == 0;)
            zeros++;
    }
    return true;
}

bool
pfs_decoder_next_stream(PfsDecoder *self, const char *name, const void *magic, size_t magic_size,
                        GError **error)
{
    PfsInput *input = &self->input;
    uint64_t end = input->offset;
    if (!skip_zeros(input, error) || !pfs_input_fill(input, magic_size, error))
        return false;
    self->padded |= input->offset > end;
    self->ended = input->available == 0;
    return self->ended || pfs_could_start_with(input->next, input->available, magic, magic_size) ||
           pfs_trailer_judge(input, end, name, magic, magic_size, error);
}
