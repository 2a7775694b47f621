#include "decode/base/decoder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "decode/base/lock.h"
#include "decode/base/trailer.h"

#define HUGE_PAGE ((size_t)2 << 20)
#define LONG_INPUT ((uint64_t)64 << 10)

/* What one decoder may borrow where no gate shares out memory. */
#define UNGATED_LOAN ((uint64_t)128 << 20)

struct PfsWindowGate {
    uint64_t budget;
    void (*reclaim)(void *data);
    void *data;
    pthread_mutex_t lock; /* guards reserved and lent */
    pthread_cond_t released;
    /* Counted per depth, as a decoder would otherwise wait forever for the one that reads from it. */
    uint64_t reserved[PFS_DEPTH_MAX];
    uint64_t lent; /* for decoding ahead; never above the budget */
};

PfsWindowGate *
pfs_window_gate_new(uint64_t budget, void (*reclaim)(void *data), void *data)
{
    PfsWindowGate *self = g_new(PfsWindowGate, 1);
    *self =
        (PfsWindowGate){budget, reclaim, data, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, {0}, 0};
    return self;
}

void
pfs_window_gate_free(PfsWindowGate *self)
{
    g_free(self);
}

static void
release_window(PfsDecoder *self)
{
    PfsWindowGate *gate = self->options->gate;
    if (gate == NULL || self->window <= PFS_FREE_WINDOW)
        return;
    PFS_LOCKED(&gate->lock);
    gate->reserved[self->depth] -= self->window;
    self->window = 0;
    pthread_cond_broadcast(&gate->released);
}

static bool
take_window(PfsDecoder *self, uint64_t size, gint64 patience)
{
    PfsWindowGate *gate = self->options->gate;
    uint64_t *reserved = &gate->reserved[self->depth];
    PFS_LOCKED(&gate->lock);
    if (*reserved > 0 && *reserved + size > gate->budget) {
        pfs_wait_at_most(&gate->released, &gate->lock, patience);
        return false;
    }
    *reserved += size;
    self->window = size;
    return true;
}

bool
pfs_decoder_reserve_window(PfsDecoder *self, uint64_t size, GError **error)
{
    const PfsDecodeOptions *options = self->options;
    if (size > options->max_window)
        return pfs_judge(error, PFS_UNREADABLE_LIMIT,
                         "a decoder window of %" PRIu64 " bytes exceeds max_window=%" PRIu64, size,
                         options->max_window);
    if (options->gate == NULL || size <= MAX(self->window, PFS_FREE_WINDOW)) {
        self->window = MAX(self->window, size);
        return true;
    }
    release_window(self);
    for (gint64 patience = 0; !take_window(self, size, patience); patience = 20000)
        options->gate->reclaim(options->gate->data);
    return true;
}

uint64_t
pfs_decoder_window(const PfsDecoder *self)
{
    return self->window + (self->inner != NULL ? pfs_decoder_window(self->inner) : 0);
}

void *
pfs_decoder_allocate(const PfsDecoder *self, size_t size)
{
    void *memory;
    if (size < HUGE_PAGE || self->input.source->size < LONG_INPUT)
        return malloc(size);
    if (posix_memalign(&memory, HUGE_PAGE, size) != 0)
        return NULL;
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

unsigned
pfs_decoder_borrow(PfsDecoder *self, uint64_t unit, unsigned least, unsigned most)
{
    PfsWindowGate *gate = self->options->gate;
    if (gate == NULL)
        return UNGATED_LOAN / unit < least ? 0 : MIN(UNGATED_LOAN / unit, most);
    PFS_LOCKED(&gate->lock);
    unsigned units = MIN((gate->budget - gate->lent) / unit, most);
    if (units < least)
        return 0;
    gate->lent += units * unit;
    self->borrowed += units * unit;
    return units;
}

static void
repay(PfsDecoder *self)
{
    if (self->borrowed == 0)
        return;
    PFS_LOCKED(&self->options->gate->lock);
    self->options->gate->lent -= self->borrowed;
}

void *
pfs_decoder_new(size_t size, const PfsDecoderOps *ops, const PfsDecoderSetup *setup)
{
    PfsDecoder *self = g_malloc0(size);
    self->ops = ops;
    self->options = setup->options;
    self->points = setup->points;
    self->sum = PFS_SUM_INIT;
    self->depth = setup->depth;
    self->output = setup->from != NULL ? setup->from->output : 0;
    pfs_input_init(&self->input, setup->input, setup->from != NULL ? setup->from->input_bit / 8 : 0);
    return self;
}

void
pfs_decoder_free(PfsDecoder *self)
{
    if (self->ops->clear != NULL)
        self->ops->clear(self);
    g_clear_pointer(&self->inner, pfs_decoder_free);
    if (self->parallel != NULL)
        self->free_parallel(self->parallel);
    if (self->owns_crew)
        pfs_crew_free(self->crew);
    repay(self);
    release_window(self);
    pfs_sum_clear(&self->sum);
    pfs_input_clear(&self->input);
    g_free(self);
}

void
pfs_decoder_offer_point(PfsDecoder *self, uint64_t context)
{
    pfs_points_offer(self->points, &(PfsSeekPoint){self->output, self->input.offset * 8, context, NULL, 0});
}

/* If `in_place` is not NULL, it may be pointed at the decoder's own memory. */
static bool
read_output(PfsDecoder *self, uint8_t *buffer, size_t length, const uint8_t **in_place, size_t *count,
            GError **error)
{
    bool sound = true;
    for (*count = 0; sound && *count < length && !self->ended;) {
        size_t step = MIN(length - *count, self->pending.size);
        if (self->inner != NULL && self->inner->crew == NULL)
            self->inner->crew = self->crew;
        if (step == length && in_place != NULL)
            *in_place = pfs_pending_take(&self->pending, step);
        else if (step > 0)
            memcpy(buffer + *count, pfs_pending_take(&self->pending, step), step);
        else
            sound = self->ops->decode(self, buffer + *count, length - *count, &step, error);
        *count += step;
        self->output += step;
    }
    return sound;
}

bool
pfs_decoder_read(PfsDecoder *self, void *buffer, size_t length, size_t *count, GError **error)
{
    return read_output(self, buffer, length, NULL, count, error);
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
    self->owns_crew = options->threads > 1 && options->helpers != NULL;
    if (self->owns_crew)
        self->crew = pfs_crew_new(options->helpers, options->threads - 1);
}

bool
pfs_decoder_is_split(const PfsDecoder *self)
{
    return self->input.offset < self->parts_end || self->has_pieces_ahead ||
           (self->inner != NULL && pfs_decoder_is_split(self->inner));
}

void
pfs_decoder_count_piece(const PfsDecoder *self)
{
    if (self->options->pieces_used != NULL)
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
