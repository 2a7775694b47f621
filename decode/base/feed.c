#include "decode/base/feed.h"

#include "decode/base/lock.h"

constexpr int RING = 12;
constexpr int WAKING_BLOCKS = 3;
constexpr int BLOCKS_BEFORE_HELP = 4;
constexpr int POINTS_LEFT_TO_HELPERS = 32;
/* A source is read in small blocks, as most of a plain tar is skipped. */
constexpr size_t SOURCE_BLOCK = 32 << 10;

typedef struct {
    uint8_t *buffer;
    const uint8_t *data; /* in the buffer, or in the decoder's memory */
    size_t size;
    bool last;
    GError *error;
    PfsChunkSums sums; /* empty until they are known */
} Block;

typedef enum {
    NOBODY,
    READER,
    HELPER,
} Runner;

struct PfsFeed {
    PfsSource *source;
    PfsDecoder *decoder;
    PfsFeedTap tap;
    void *tap_data;

    Block *current; /* starts at `start` */
    uint64_t start;

    bool shared; /* the crew has the chore */
    PfsChore decoding;

    pthread_mutex_t lock; /* guards the next six; blocks from `released` up to `filled` are the reader's */
    uint64_t filled;
    uint64_t released;
    Runner runner;     /* who is using the decoder */
    bool helper_waits; /* to take over from the reader */
    bool reader_only;  /* no helper may run the decoder for now */
    bool stopping;
    pthread_cond_t changed;
    Block ring[RING];
};

static PfsFeed *
feed_new(size_t block_size)
{
    PfsFeed *self = g_new0(PfsFeed, 1);
    pthread_mutex_init(&self->lock, nullptr);
    pthread_cond_init(&self->changed, nullptr);
    self->current = &self->ring[0];
    self->current->data = self->current->buffer = g_malloc(block_size);
    return self;
}

PfsFeed *
pfs_feed_from_decoder(PfsDecoder *decoder, PfsFeedTap tap, void *data)
{
    PfsFeed *self = feed_new(PFS_FEED_BLOCK);
    self->decoder = decoder;
    pfs_decoder_form_crew(decoder);
    self->tap = tap;
    self->tap_data = data;
    return self;
}

PfsFeed *
pfs_feed_from_source(PfsSource *source)
{
    PfsFeed *self = feed_new(SOURCE_BLOCK);
    self->source = source;
    return self;
}

static void
stop_sharing(PfsFeed *self)
{
    if (!self->shared)
        return;
    {
        PFS_LOCKED(&self->lock);
        self->stopping = true;
    }
    pfs_crew_withdraw(self->decoder->crew, &self->decoding);
    self->shared = false;
}

void
pfs_feed_free(PfsFeed *self)
{
    stop_sharing(self);
    for (size_t i = 0; i < RING; i++) {
        g_free(self->ring[i].buffer);
        g_clear_error(&self->ring[i].error);
    }
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

static void
decode_block(PfsFeed *self, Block *block, Runner runner)
{
    PfsDecoder *decoder = self->decoder;
    if (block->buffer == nullptr)
        block->buffer = g_malloc(PFS_FEED_BLOCK);
    block->data = block->buffer;
    bool sound = runner == READER
                     ? pfs_decoder_read_in_place(decoder, block->buffer, PFS_FEED_BLOCK, &block->data,
                                                 &block->size, &block->error)
                     : pfs_decoder_read(decoder, block->buffer, PFS_FEED_BLOCK, &block->size, &block->error);
    block->last = !sound || decoder->ended;
    bool has_sums = block->data != block->buffer && decoder->pending_sums != nullptr;
    block->sums = has_sums ? *decoder->pending_sums : (PfsChunkSums){};
}

/* Counts a block as filled. Call it with the lock, before giving up the decoder. */
static void
publish(PfsFeed *self, const Block *block)
{
    self->filled++;
    self->reader_only = block->last || block->data != block->buffer || pfs_decoder_is_split(self->decoder);
}

/* Whichever thread is ahead packs the seek points and works out the format's checksum. */
static bool
is_reader_behind(PfsFeed *self)
{
    PFS_LOCKED(&self->lock);
    return self->filled - self->released > RING / 2;
}

static void
pack_points(PfsFeed *self)
{
    if (self->decoder->points != nullptr)
        pfs_points_pack(self->decoder->points);
}

/* Call it with the lock. */
static bool
helper_may_fill(const PfsFeed *self, unsigned blocks)
{
    return !self->stopping && !self->reader_only && self->filled - self->released + blocks <= RING;
}

/* Returns the block to fill first, or nullptr. */
static Block *
take_over_decoder(PfsFeed *self)
{
    PFS_LOCKED(&self->lock);
    if (self->runner == HELPER || self->helper_waits || !helper_may_fill(self, WAKING_BLOCKS))
        return nullptr;
    self->helper_waits = true;
    while (self->runner == READER)
        pthread_cond_wait(&self->changed, &self->lock);
    self->helper_waits = false;
    self->runner = helper_may_fill(self, 1) ? HELPER : NOBODY;
    if (self->runner == HELPER)
        return &self->ring[self->filled % RING];
    pthread_cond_broadcast(&self->changed);
    return nullptr;
}

/* Each thread wakes the other only when that has several blocks to do. */
static bool
decode_ahead(void *data)
{
    PfsFeed *self = data;
    Block *block = take_over_decoder(self);
    if (block == nullptr)
        return false;
    while (block != nullptr) {
        decode_block(self, block, HELPER);
        if (is_reader_behind(self)) {
            pfs_sum_catch_up(&self->decoder->sum);
            pack_points(self);
        }
        bool called_away = pfs_crew_is_called_away(self->decoder->crew);

        PFS_LOCKED(&self->lock);
        publish(self, block);
        block = !called_away && helper_may_fill(self, 1) ? &self->ring[self->filled % RING] : nullptr;
        if (block == nullptr)
            self->runner = NOBODY;
        if (block == nullptr || self->filled - self->released >= WAKING_BLOCKS)
            pthread_cond_broadcast(&self->changed);
    }
    return true;
}

static void
start_sharing(PfsFeed *self)
{
    self->shared = true;
    self->decoder->sum.may_lag = true;
    self->decoding = (PfsChore){.work = decode_ahead, .data = self};
    pfs_crew_add(self->decoder->crew, &self->decoding);
}

/* Moves on to the next block. Returns false if the reader must decode it itself. */
static bool
receive_block(PfsFeed *self)
{
    PFS_LOCKED(&self->lock);
    self->released += self->released < self->filled;
    while (self->filled == self->released && (self->runner == HELPER || self->helper_waits))
        pthread_cond_wait(&self->changed, &self->lock);
    bool received = self->filled > self->released;
    if (!received) {
        self->runner = READER;
        /* The same buffer serves each time, and stays in the CPU's cache. */
        self->filled = self->released = 0;
    }
    self->current = &self->ring[self->released % RING];
    return received;
}

static void
decode_own_block(PfsFeed *self)
{
    decode_block(self, self->current, READER);
    PFS_LOCKED(&self->lock);
    publish(self, self->current);
    self->runner = NOBODY;
    if (self->helper_waits)
        pthread_cond_broadcast(&self->changed);
}

static bool
has_work_for_helper(PfsFeed *self)
{
    PFS_LOCKED(&self->lock);
    return self->runner == NOBODY && helper_may_fill(self, WAKING_BLOCKS);
}

/* Helpers that decode pieces also pack, and the reader only steps in if they fall behind. */
static bool
is_reader_to_pack(PfsFeed *self)
{
    PfsPoints *points = self->decoder->points;
    if (points == nullptr || is_reader_behind(self))
        return false;
    unsigned backlog = pfs_points_backlog(points);
    PFS_LOCKED(&self->lock);
    return backlog > (self->reader_only ? POINTS_LEFT_TO_HELPERS : 0);
}

static void
next_block(PfsFeed *self)
{
    self->start += self->current->size;
    if (self->start == BLOCKS_BEFORE_HELP * PFS_FEED_BLOCK && self->decoder->crew != nullptr)
        start_sharing(self);
    if (is_reader_to_pack(self))
        pack_points(self);
    if (!receive_block(self))
        decode_own_block(self);
    if (self->shared && has_work_for_helper(self))
        pfs_crew_call(self->decoder->crew, 1);

    pfs_sum_catch_up(&self->decoder->sum);
    Block *block = self->current;
    g_autoptr(GError) refusal = nullptr;
    if (block->size > 0 && !self->tap(self->tap_data, block->data, block->size, self->start, &refusal)) {
        g_clear_error(&block->error);
        *block = (Block){
            .buffer = block->buffer, .data = block->data, .last = true, .error = g_steal_pointer(&refusal)};
    }
    if (block->last)
        stop_sharing(self);
}

static void
read_source_block(PfsFeed *self, uint64_t offset)
{
    Block *block = self->current;
    offset = MIN(offset, self->source->size);
    self->start = offset - offset % SOURCE_BLOCK;
    block->size = MIN(SOURCE_BLOCK, self->source->size - self->start);
    block->last = self->start + block->size == self->source->size;
    if (!pfs_source_read(self->source, block->buffer, block->size, self->start, &block->error)) {
        block->size = 0;
        block->last = true;
    }
}

size_t
pfs_feed_peek(PfsFeed *self, uint64_t offset, const uint8_t **data)
{
    while (offset >= pfs_feed_reach(self) && !self->current->last) {
        if (self->source != nullptr)
            read_source_block(self, offset);
        else
            next_block(self);
    }
    bool held = offset >= self->start && offset < pfs_feed_reach(self);
    *data = self->current->data + (held ? offset - self->start : 0);
    return held ? pfs_feed_reach(self) - offset : 0;
}

const PfsChunkSums *
pfs_feed_chunk_sums(PfsFeed *self)
{
    Block *block = self->current;
    if (block->sums.count == 0)
        pfs_chunk_sums_compute(&block->sums, block->data, block->size);
    return &block->sums;
}

uint64_t
pfs_feed_reach(const PfsFeed *self)
{
    return self->start + self->current->size;
}

bool
pfs_feed_finish(PfsFeed *self, GError **error)
{
    const uint8_t *data;
    pfs_feed_peek(self, UINT64_MAX, &data);
    return self->current->error == nullptr || pfs_pass_on(error, &self->current->error);
}
