#include "decode/base/feed.h"

#include "decode/base/lock.h"

#define RING 12
#define WAKING_BLOCKS 3
#define BLOCKS_BEFORE_THREAD 4
/* A source is read in small blocks, as most of a plain tar is skipped. */
#define SOURCE_BLOCK ((size_t)32 << 10)

typedef struct {
    uint8_t *buffer;
    const uint8_t *data; /* in the buffer, or in the decoder's memory */
    size_t size;
    bool last;
    GError *error;
} Block;

struct PfsFeed {
    PfsSource *source;
    PfsDecoder *decoder;
    PfsFeedTap tap;
    void *tap_data;

    Block *current; /* starts at `start` */
    uint64_t start;

    bool threaded;
    pthread_t thread;
    pthread_mutex_t lock; /* guards the next four; blocks from `released` up to `filled` are the reader's */
    uint64_t filled;
    uint64_t released;
    uint64_t awaited; /* wake the decoder once no more than this many are the reader's */
    bool stopping;
    pthread_cond_t changed;
    Block ring[RING];
};

static PfsFeed *
feed_new(size_t block_size)
{
    PfsFeed *self = g_new0(PfsFeed, 1);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    self->current = &self->ring[0];
    self->current->data = self->current->buffer = g_malloc(block_size);
    return self;
}

PfsFeed *
pfs_feed_from_decoder(PfsDecoder *decoder, PfsFeedTap tap, void *data)
{
    PfsFeed *self = feed_new(PFS_FEED_BLOCK);
    self->decoder = decoder;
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
stop_thread(PfsFeed *self)
{
    if (!self->threaded)
        return;
    {
        PFS_LOCKED(&self->lock);
        self->stopping = true;
        pthread_cond_signal(&self->changed);
    }
    pthread_join(self->thread, NULL);
    self->threaded = false;
}

void
pfs_feed_free(PfsFeed *self)
{
    stop_thread(self);
    for (size_t i = 0; i < RING; i++) {
        g_free(self->ring[i].buffer);
        g_clear_error(&self->ring[i].error);
    }
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

static void
decode_block(PfsFeed *self, Block *block)
{
    if (block->buffer == NULL)
        block->buffer = g_malloc(PFS_FEED_BLOCK);
    block->data = block->buffer;
    block->last =
        !pfs_decoder_read(self->decoder, block->buffer, PFS_FEED_BLOCK, &block->size, &block->error) ||
        self->decoder->ended;
}

/* Each thread wakes the other only when that has several blocks to do, and whichever is ahead packs the seek
 * points and works out the format's checksum. */
static bool
is_reader_behind(PfsFeed *self)
{
    PFS_LOCKED(&self->lock);
    return self->filled - self->released > RING / 2;
}

static void
pack_points(PfsFeed *self)
{
    if (self->decoder->points != NULL)
        pfs_points_pack(self->decoder->points);
}

/* False if the feed is stopping. */
static bool
wait_for_reader(PfsFeed *self, uint64_t most_unreleased)
{
    PFS_LOCKED(&self->lock);
    while (!self->stopping && self->filled - self->released > most_unreleased) {
        self->awaited = MIN(most_unreleased, RING - WAKING_BLOCKS);
        pthread_cond_signal(&self->changed);
        pthread_cond_wait(&self->changed, &self->lock);
    }
    return !self->stopping;
}

static void *
decode_ahead(void *data)
{
    PfsFeed *self = data;
    for (bool more = true, lent = false; more && wait_for_reader(self, RING - 1);) {
        Block *block = &self->ring[self->filled % RING];
        const uint8_t *in_place = pfs_decoder_read_in_place(self->decoder, PFS_FEED_BLOCK);
        if (in_place != NULL)
            *block = (Block){.buffer = block->buffer, .data = in_place, .size = PFS_FEED_BLOCK};
        else if (!lent || wait_for_reader(self, 0))
            decode_block(self, block);
        else
            break;
        lent = in_place != NULL;
        more = !block->last;
        if (is_reader_behind(self)) {
            pfs_sum_catch_up(&self->decoder->sum);
            pack_points(self);
        }

        PFS_LOCKED(&self->lock);
        if (++self->filled - self->released >= WAKING_BLOCKS || !more)
            pthread_cond_signal(&self->changed);
    }
    return NULL;
}

static void
next_block(PfsFeed *self)
{
    self->start += self->current->size;
    if (self->threaded) {
        PFS_LOCKED(&self->lock);
        if (self->filled - ++self->released <= self->awaited)
            pthread_cond_signal(&self->changed);
    } else if (self->start == BLOCKS_BEFORE_THREAD * PFS_FEED_BLOCK && self->decoder->options->threads > 1) {
        self->decoder->sum.may_lag = true;
        self->threaded = pthread_create(&self->thread, NULL, decode_ahead, self) == 0;
    }
    if (!is_reader_behind(self))
        pack_points(self);

    if (self->threaded) {
        PFS_LOCKED(&self->lock);
        while (self->filled == self->released)
            pthread_cond_wait(&self->changed, &self->lock);
        self->current = &self->ring[self->released % RING];
    } else {
        decode_block(self, self->current);
    }

    pfs_sum_catch_up(&self->decoder->sum);
    Block *block = self->current;
    g_autoptr(GError) refusal = NULL;
    if (block->size > 0 && !self->tap(self->tap_data, block->data, block->size, self->start, &refusal)) {
        g_clear_error(&block->error);
        *block = (Block){block->buffer, block->data, 0, true, g_steal_pointer(&refusal)};
    }
    if (block->last)
        stop_thread(self);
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
        if (self->source != NULL)
            read_source_block(self, offset);
        else
            next_block(self);
    }
    bool held = offset >= self->start && offset < pfs_feed_reach(self);
    *data = self->current->data + (held ? offset - self->start : 0);
    return held ? pfs_feed_reach(self) - offset : 0;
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
    return self->current->error == NULL || pfs_pass_on(error, &self->current->error);
}
