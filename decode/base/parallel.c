#include "decode/base/parallel.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "decode/base/lock.h"

#define SMALL_INPUT ((size_t)64 << 10)
#define SEARCH_STEP ((size_t)32 << 10)
#define LONGEST_MAGIC 8
#define OUTPUT_STEP ((size_t)1 << 20)
#define MAX_SLOTS 32
#define MAX_FAILURES 8 /* in a row, after which guessing stops */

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
    bool done;
} Piece;

struct PfsParallel {
    PfsDecoder *owner;
    PfsSplitter splitter;
    PfsDecodeOptions options; /* for the pieces */
    uint64_t cursor;          /* the bit where the next piece starts */
    bool lost;                /* none is known to start there: wait for the owner to get that far */
    unsigned failures;
    uint64_t taken;

    unsigned slots;
    unsigned thread_count;
    pthread_t threads[MAX_SLOTS];
    atomic_bool stopping;

    pthread_mutex_t lock; /* guards the next two and Piece.done */
    uint64_t queued;
    uint64_t started;
    pthread_cond_t work_waits;
    pthread_cond_t work_done;
    Piece ring[MAX_SLOTS];
};

/* The piece's bytes at their true offsets, so that its points need no correction. */
static PfsSource *
source_of(const Piece *piece)
{
    PfsJoin *join = pfs_join_new();
    pfs_join_add(join, NULL, 0, piece->bit / 8);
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
    g_autoptr(PfsDecoder) decoder = self->splitter.open(&setup, NULL);
    if (decoder == NULL)
        return;
    for (size_t count; !decoder->ended; piece->output_size += count) {
        size_t room = MIN(OUTPUT_STEP, self->splitter.max_output - piece->output_size);
        if (room == 0 || self->stopping ||
            !pfs_decoder_read(decoder, piece->output + piece->output_size, room, &count, NULL))
            return;
    }
    if (self->splitter.slack > 0 || pfs_input_remaining(&decoder->input) == 0)
        piece->end = decoder->input.offset;
}

static Piece *
claim_piece(PfsParallel *self)
{
    PFS_LOCKED(&self->lock);
    while (!self->stopping && self->started == self->queued)
        pthread_cond_wait(&self->work_waits, &self->lock);
    return self->stopping ? NULL : &self->ring[self->started++ % self->slots];
}

static void *
work(void *data)
{
    PfsParallel *self = data;
    for (Piece *piece; (piece = claim_piece(self)) != NULL;) {
        decode_piece(self, piece);
        PFS_LOCKED(&self->lock);
        piece->done = true;
        pthread_cond_signal(&self->work_done);
    }
    return NULL;
}

static PfsParallel *
parallel_new(PfsDecoder *owner, const PfsSplitter *splitter)
{
    /* Two slots more than threads keep them busy while the owner delivers one piece. */
    uint64_t cost = (uint64_t)splitter->max_input + splitter->max_output + splitter->max_window;
    unsigned slots = pfs_decoder_borrow(owner, cost, 2, MIN(owner->options->threads + 2, MAX_SLOTS));
    if (slots == 0)
        return NULL;
    PfsParallel *self = g_new0(PfsParallel, 1);
    self->owner = owner;
    self->splitter = *splitter;
    self->options.threads = 1;
    self->options.max_window = MIN(splitter->max_window, owner->options->max_window);
    self->slots = slots;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->work_waits, NULL);
    pthread_cond_init(&self->work_done, NULL);
    return self;
}

void
pfs_parallel_free(PfsParallel *self)
{
    {
        PFS_LOCKED(&self->lock);
        self->stopping = true;
        pthread_cond_broadcast(&self->work_waits);
    }
    for (unsigned i = 0; i < self->thread_count; i++)
        pthread_join(self->threads[i], NULL);
    for (unsigned i = 0; i < self->slots; i++) {
        free(self->ring[i].input);
        free(self->ring[i].output);
        g_clear_pointer(&self->ring[i].points, pfs_points_free);
    }
    pthread_cond_destroy(&self->work_done);
    pthread_cond_destroy(&self->work_waits);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

/* A fault is not reported: the owner meets it again when it reads the same bytes. */
static bool
load_input(PfsParallel *self, Piece *piece, size_t size)
{
    size_t loaded = MIN(piece->input_size, size);
    piece->input_size = size;
    return pfs_source_read(self->owner->input.source, piece->input + loaded, size - loaded,
                           piece->bit / 8 + loaded, NULL);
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
    Piece *piece = &self->ring[self->queued % self->slots];
    g_clear_pointer(&piece->points, pfs_points_free);
    *piece = (Piece){
        .bit = self->cursor,
        .context = context,
        .input =
            piece->input != NULL ? piece->input : pfs_decoder_allocate(self->owner, self->splitter.max_input),
        .output = piece->output != NULL ? piece->output
                                        : pfs_decoder_allocate(self->owner, self->splitter.max_output),
    };
    uint64_t length = piece->input != NULL && piece->output != NULL ? cut_piece(self, piece) : PFS_NO_PIECE;
    self->lost = length == PFS_NO_PIECE;
    self->cursor = piece->bit / 8 * 8 + (self->lost ? piece->input_size * 8 : length);
    if (self->lost)
        return;
    piece->points = pfs_points_new_part(self->owner->points, piece->bit / 8);
    PFS_LOCKED(&self->lock);
    self->queued++;
    pthread_cond_signal(&self->work_waits);
}

/* Threads start only once there is work for two. Until then, queued pieces are thrown away. */
static void
refill(PfsParallel *self, uint64_t bit, uint64_t context)
{
    if (bit >= self->cursor) {
        self->cursor = bit;
        self->lost = false;
    }
    while (!self->lost && self->failures < MAX_FAILURES && self->queued - self->taken < self->slots)
        queue_piece(self, context);

    uint64_t waiting = self->queued - self->taken;
    unsigned wanted = waiting < 2 ? 0 : MIN(waiting, self->owner->options->threads);
    while (self->thread_count < wanted &&
           pthread_create(&self->threads[self->thread_count], NULL, work, self) == 0)
        self->thread_count++;
    if (self->thread_count == 0)
        self->queued = self->taken;
}

/* The oldest piece, once it is done, if it starts before `bit`. It is valid until the next refill. */
static Piece *
take_before(PfsParallel *self, uint64_t bit)
{
    Piece *piece = &self->ring[self->taken % self->slots];
    if (self->taken == self->queued || piece->bit >= bit)
        return NULL;
    self->taken++;
    PFS_LOCKED(&self->lock);
    while (!piece->done)
        pthread_cond_wait(&self->work_done, &self->lock);
    return piece;
}

bool
pfs_parallel_take(PfsDecoder *owner, const PfsSplitter *splitter, uint64_t bit, uint64_t context)
{
    if (owner->parallel == NULL && owner->points != NULL && owner->options->threads > 1 &&
        pfs_input_remaining(&owner->input) > SMALL_INPUT + 4 * splitter->min_input)
        owner->parallel = parallel_new(owner, splitter);
    PfsParallel *self = owner->parallel;
    if (self == NULL)
        return false;

    while (take_before(self, bit) != NULL)
        self->failures++;
    refill(self, bit, context);
    Piece *piece = take_before(self, bit + 1);
    if (piece == NULL)
        return false;
    if (piece->end == 0 || piece->context != context) {
        self->failures++;
        return false;
    }
    self->failures = 0;
    pfs_points_adopt(owner->points, piece->points, owner->output);
    pfs_input_seek(&owner->input, piece->end);
    owner->pending = (PfsPending){piece->output, piece->output_size};
    return true;
}
