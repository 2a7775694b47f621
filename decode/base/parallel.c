#include "decode/base/parallel.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "decode/base/lock.h"

constexpr size_t SMALL_INPUT = 64 << 10;
constexpr size_t SEARCH_STEP = 32 << 10;
constexpr int LONGEST_MAGIC = 8;
constexpr size_t OUTPUT_STEP = 1 << 20;
constexpr int MAX_SLOTS = 32;
constexpr int MAX_FAILURES = 8; /* in a row, after which guessing stops */

typedef struct {
    uint64_t bit;
    uint64_t context;
    uint8_t *input; /* a slot keeps both buffers from piece to piece */
    uint8_t *output;
    size_t input_size;

    /* The worker's, until `done`. */
    size_t output_size;
    PfsPoints *points;
    uint64_t end; /* where its decoder left the input; 0 if it failed */
    bool padded;  /* see PfsDecoder.padded */
    bool done;
} Piece;

struct PfsParallel {
    PfsDecoder *owner;
    PfsSplitter splitter;
    PfsDecodeOptions options; /* for the pieces */
    uint64_t cursor;          /* the bit where the next piece starts */
    bool lost;                /* none is known to start there: wait for the owner to get that far */
    unsigned failures;
    uint64_t cut; /* how many pieces have been, and how many of those the owner is past */
    uint64_t taken;

    unsigned slots;
    PfsChore chore;
    atomic_bool stopping;

    pthread_mutex_t lock; /* guards the next two and Piece.done */
    uint64_t offered;
    uint64_t started;
    pthread_cond_t work_done;
    Piece ring[MAX_SLOTS];
};

/* The piece's bytes at their true offsets, so that its points need no correction. */
static PfsSource *
source_of(const Piece *piece)
{
    PfsJoin *join = pfs_join_new();
    pfs_join_add(join, nullptr, 0, piece->bit / 8);
    pfs_join_add_bytes(join, g_bytes_new_static(piece->input, piece->input_size));
    return pfs_join_finish(join);
}

static void
decode_piece(PfsParallel *self, Piece *piece)
{
    g_autoptr(PfsSource) input = source_of(piece);
    PfsSeekPoint from = {.input_bit = piece->bit, .context = piece->context};
    PfsDecoderSetup setup = {
        .input = input, .options = &self->options, .from = &from, .points = piece->points};
    g_autoptr(PfsDecoder) decoder = self->splitter.open(&setup, nullptr);
    if (decoder == nullptr)
        return;
    for (size_t count; !decoder->ended; piece->output_size += count) {
        size_t room = MIN(OUTPUT_STEP, self->splitter.max_output - piece->output_size);
        if (room == 0 || self->stopping ||
            !pfs_decoder_read(decoder, piece->output + piece->output_size, room, &count, nullptr))
            return;
    }
    piece->padded = decoder->padded;
    if (self->splitter.slack > 0 || pfs_input_remaining(&decoder->input) == 0)
        piece->end = decoder->input.offset;
}

static Piece *
claim_piece(PfsParallel *self)
{
    PFS_LOCKED(&self->lock);
    return self->stopping || self->started >= self->offered ? nullptr
                                                            : &self->ring[self->started++ % self->slots];
}

static bool
work(void *data)
{
    PfsParallel *self = data;
    Piece *piece = claim_piece(self);
    if (piece == nullptr)
        return false;
    decode_piece(self, piece);
    PFS_LOCKED(&self->lock);
    piece->done = true;
    pthread_cond_signal(&self->work_done);
    return true;
}

static void
parallel_free(PfsParallel *self)
{
    self->stopping = true;
    pfs_crew_withdraw(self->owner->crew, &self->chore);
    for (unsigned i = 0; i < self->slots; i++) {
        free(self->ring[i].input);
        free(self->ring[i].output);
        g_clear_pointer(&self->ring[i].points, pfs_points_free);
    }
    pthread_cond_destroy(&self->work_done);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

static void
set_up(PfsDecoder *owner, const PfsSplitter *splitter)
{
    /* Two slots more than threads keep them busy while the owner delivers one piece. */
    uint64_t cost = (uint64_t)splitter->max_input + splitter->max_output + splitter->max_window;
    unsigned slots = pfs_decoder_borrow(owner, cost, 2, MIN(owner->options->threads + 2, MAX_SLOTS));
    if (slots == 0)
        return;
    PfsParallel *self = g_new0(PfsParallel, 1);
    self->owner = owner;
    self->splitter = *splitter;
    self->options.threads = 1;
    self->options.lender = nullptr; /* their windows are part of what was borrowed */
    self->options.max_window = MIN(splitter->max_window, owner->options->max_window);
    self->slots = slots;
    self->chore = (PfsChore){.work = work, .data = self};
    pthread_mutex_init(&self->lock, nullptr);
    pthread_cond_init(&self->work_done, nullptr);
    owner->parallel = self;
    owner->free_parallel = parallel_free;
    pfs_crew_add(owner->crew, &self->chore);
}

/* A fault is not reported: the owner meets it again when it reads the same bytes. */
static bool
load_input(PfsParallel *self, Piece *piece, size_t size)
{
    size_t loaded = MIN(piece->input_size, size);
    piece->input_size = size;
    return pfs_source_read(self->owner->input.source, piece->input + loaded, size - loaded,
                           piece->bit / 8 + loaded, nullptr);
}

/* Loads the piece's input and returns its length in bits, or PFS_NO_PIECE. */
static uint64_t
cut_piece(PfsParallel *self, Piece *piece)
{
    const PfsSplitter *splitter = &self->splitter;
    uint64_t remaining = self->owner->input.source->size - piece->bit / 8;
    size_t limit = MIN(splitter->max_input, remaining);
    uint64_t next = 0;
    for (size_t from = splitter->min_input; next == 0; from += SEARCH_STEP) {
        if (piece->input_size == limit)
            return limit == remaining && limit > 0 ? remaining * 8 : PFS_NO_PIECE;
        if (!load_input(self, piece, MIN(from + SEARCH_STEP + LONGEST_MAGIC, limit)))
            return PFS_NO_PIECE;
        if (from < piece->input_size)
            next = splitter->find_next(piece->input, piece->input_size, from, piece->context);
    }
    uint64_t size = next / 8 + splitter->slack;
    return size <= limit && load_input(self, piece, size) ? next : PFS_NO_PIECE;
}

static void
queue_piece(PfsParallel *self, uint64_t context)
{
    Piece *piece = &self->ring[self->cut % self->slots];
    g_clear_pointer(&piece->points, pfs_points_free);
    *piece = (Piece){
        .bit = self->cursor,
        .context = context,
        .input = piece->input != nullptr ? piece->input
                                         : pfs_decoder_allocate(self->owner, self->splitter.max_input),
        .output = piece->output != nullptr ? piece->output
                                           : pfs_decoder_allocate(self->owner, self->splitter.max_output),
    };
    uint64_t length =
        piece->input != nullptr && piece->output != nullptr ? cut_piece(self, piece) : PFS_NO_PIECE;
    self->lost = length == PFS_NO_PIECE;
    self->cursor = piece->bit / 8 * 8 + (self->lost ? piece->input_size * 8 : length);
    if (self->lost)
        return;
    piece->points = pfs_points_new_part(self->owner->points, piece->bit / 8);
    self->cut++;
}

static bool
may_queue(const PfsParallel *self)
{
    return !self->lost && self->failures < MAX_FAILURES && self->cut - self->taken < self->slots;
}

/* Nothing is cut while no helper is there to decode it. */
static void
refill(PfsParallel *self, uint64_t bit, uint64_t context)
{
    if (bit >= self->cursor) {
        self->cursor = bit;
        self->lost = false;
    }
    if (may_queue(self) && pfs_crew_call(self->owner->crew, 1)) {
        while (may_queue(self))
            queue_piece(self, context);
    }
}

/* Offers the pieces that were cut to the helpers, but for the oldest. Returns whether one has that already.
 */
static bool
offer_all_but_oldest(PfsParallel *self)
{
    PFS_LOCKED(&self->lock);
    bool claimed = self->started > self->taken;
    self->started += !claimed;
    self->offered = self->cut;
    return claimed;
}

static bool
is_done(PfsParallel *self, const Piece *piece, bool wait)
{
    PFS_LOCKED(&self->lock);
    while (wait && !piece->done)
        pthread_cond_wait(&self->work_done, &self->lock);
    return piece->done;
}

static bool
oldest_starts_before(const PfsParallel *self, uint64_t bit)
{
    return self->taken < self->cut && self->ring[self->taken % self->slots].bit < bit;
}

/* The oldest piece, valid until the next refill, or nullptr if nobody had started on it: the owner is then
 * faster without it. While a helper finishes it, the owner decodes later ones. */
static Piece *
take_oldest(PfsParallel *self)
{
    bool claimed = offer_all_but_oldest(self);
    Piece *piece = &self->ring[self->taken++ % self->slots];
    pfs_crew_call(self->owner->crew, self->cut - self->taken);
    for (bool idle = false; claimed && !is_done(self, piece, idle);)
        idle = !work(self);
    return claimed ? piece : nullptr;
}

bool
pfs_parallel_take(PfsDecoder *owner, const PfsSplitter *splitter, uint64_t bit, uint64_t context)
{
    if (owner->parallel == nullptr && owner->points != nullptr && owner->crew != nullptr &&
        pfs_input_remaining(&owner->input) > SMALL_INPUT + 4 * splitter->min_input &&
        pfs_crew_call(owner->crew, 1))
        set_up(owner, splitter);
    PfsParallel *self = owner->parallel;
    if (self == nullptr)
        return false;

    while (oldest_starts_before(self, bit))
        self->failures += take_oldest(self) != nullptr;
    refill(self, bit, context);
    Piece *piece = oldest_starts_before(self, bit + 1) ? take_oldest(self) : nullptr;
    owner->parts_end = self->taken < self->cut ? self->cursor / 8 : 0;
    if (piece == nullptr)
        return false;
    if (piece->end == 0 || piece->context != context) {
        self->failures++;
        return false;
    }
    self->failures = 0;
    pfs_decoder_count_piece(owner);
    pfs_points_adopt(owner->points, piece->points, owner->output);
    pfs_input_seek(&owner->input, piece->end);
    owner->padded |= piece->padded;
    owner->pending = (PfsPending){piece->output, piece->output_size};
    return true;
}
