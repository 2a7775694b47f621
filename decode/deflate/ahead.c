#include "decode/deflate/ahead.h"

#include <stdlib.h>

#include "decode/base/feed.h"
#include "decode/base/lock.h"
#include "decode/deflate/pace.h"

constexpr int MAX_JOBS = 34;
constexpr size_t MAX_SLICES = PFS_PIECE_BUFFER / PFS_FEED_BLOCK + 1;
/* A stretch this long with no start in it has blocks that do not suit pieces. */
constexpr uint64_t SEARCH_BITS = 8 << 18;

typedef enum {
    SEARCHING,
    DECODING,
    DECODED,
    PLACED, /* its window is known, and the owner is sure to arrive */
    USELESS,
} Stage;

typedef struct {
    PfsPiece *piece;
    Stage stage;
    bool busy;          /* a helper is searching or decoding */
    uint64_t start_bit; /* while it is searching, where that began */
    uint64_t until_bit;

    /* These are set once it is placed. */
    uint64_t end_output;
    unsigned slice_count;
    unsigned slices_claimed;
    PfsSlice slices[MAX_SLICES]; /* each has data once it is resolved */
} Job;

struct PfsAhead {
    PfsDecoder *owner;
    const PfsChecksum *checksum;
    PfsChore chore;

    /* These are the owner's. */
    bool delivering; /* the first job */
    unsigned slices_given;
    _Atomic uint64_t first_bit; /* no piece starts before it */

    pthread_mutex_t
        lock; /* guards the rest and the jobs, but for the piece of a busy job and a claimed slice */
    pthread_cond_t progress;
    unsigned job_count; /* 0 until memory has been borrowed */
    Job jobs[MAX_JOBS];
    GQueue queue; /* of the jobs that the owner has yet to pass, in order */
    PfsPace pace;
};

/* The functions from here to work() are called with the lock. */

static void
note_first_bit(PfsAhead *self)
{
    const Job *first = g_queue_peek_head(&self->queue);
    self->first_bit = first != nullptr ? first->start_bit : UINT64_MAX;
}

static void
drop_first(PfsAhead *self)
{
    Job *job = g_queue_pop_head(&self->queue);
    job->piece->hurried = true;
    note_first_bit(self);
}

static void
place(Job *job, const uint8_t *window, uint64_t output)
{
    pfs_piece_set_window(job->piece, window);
    job->stage = PLACED;
    job->end_output = output + job->piece->size;
    job->slice_count = job->slices_claimed = 0;
    for (size_t offset = 0, size; offset < job->piece->size; offset += size) {
        size = MIN(job->piece->size - offset, PFS_FEED_BLOCK - (output + offset) % PFS_FEED_BLOCK);
        job->slices[job->slice_count++] = (PfsSlice){.size = size, .offset = offset};
    }
}

/* A piece that starts where a placed one ends need not wait for the owner. */
static void
place_followers(PfsAhead *self)
{
    for (const GList *link = self->queue.head; link != nullptr && link->next != nullptr; link = link->next) {
        const Job *job = link->data;
        Job *next = link->next->data;
        if (job->stage == PLACED && next->stage == DECODED && next->start_bit == job->piece->end_bit)
            place(next, job->piece->last_window, job->end_output);
    }
}

/* Releases the lock while it works. */
static bool
resolve_a_slice(PfsAhead *self, Job *job)
{
    if (job->stage != PLACED || job->slices_claimed == job->slice_count)
        return false;
    PfsSlice *slice = &job->slices[job->slices_claimed++];
    pthread_mutex_unlock(&self->lock);
    const uint8_t *data = pfs_piece_resolve(job->piece, slice->offset, slice->size);
    if (self->checksum != nullptr)
        slice->sum = self->checksum->update(self->checksum->start, data, slice->size);
    if (self->checksum != nullptr && slice->size == PFS_FEED_BLOCK)
        pfs_chunk_sums_compute(&slice->chunk_sums, data, slice->size);
    pthread_mutex_lock(&self->lock);
    slice->data = data;
    pthread_cond_signal(&self->progress);
    return true;
}

static Job *
find_free_job(PfsAhead *self)
{
    for (Job *job = self->jobs; job < self->jobs + self->job_count; job++) {
        if (job->busy || g_queue_find(&self->queue, job) != nullptr)
            continue;
        /* Huge pages would cost more than they save, as a piece seldom fills its buffer. */
        uint8_t *buffer = job->piece == nullptr ? malloc(PFS_PIECE_BUFFER) : nullptr;
        if (buffer != nullptr)
            job->piece = pfs_piece_new(self->owner->input.source, buffer);
        return job->piece != nullptr ? job : nullptr;
    }
    return nullptr;
}

static Job *
plan_job(PfsAhead *self)
{
    const Job *last = g_queue_peek_tail(&self->queue);
    bool end_is_known = last != nullptr && (last->stage == DECODED || last->stage == PLACED);
    uint64_t last_end = end_is_known ? last->piece->end_bit : last != nullptr ? last->until_bit : 0;
    uint64_t from = pfs_pace_next_start(&self->pace, last_end);
    Job *job = from > 0 ? find_free_job(self) : nullptr;
    if (job == nullptr)
        return nullptr;
    job->stage = from == last_end && end_is_known ? DECODING : SEARCHING;
    job->busy = true;
    job->start_bit = from;
    job->until_bit = from + self->pace.piece_bits;
    job->piece->hurried = false;
    g_queue_push_tail(&self->queue, job);
    note_first_bit(self);
    return job;
}

/* Releases the lock while it works. */
static void
run_job(PfsAhead *self, Job *job)
{
    uint64_t start = job->start_bit;
    bool useful = true;
    if (job->stage == SEARCHING) {
        pthread_mutex_unlock(&self->lock);
        useful = pfs_piece_find_start(job->piece, start, MIN(job->until_bit, start + SEARCH_BITS), &start);
        pthread_mutex_lock(&self->lock);
    }
    if (useful) {
        job->start_bit = start;
        job->stage = DECODING;
        pthread_mutex_unlock(&self->lock);
        useful = pfs_piece_decode(job->piece, start, job->until_bit);
        pthread_mutex_lock(&self->lock);
    }
    job->busy = false;
    job->stage = useful ? DECODED : USELESS;
    if (!useful && !job->piece->hurried)
        pfs_pace_note_outcome(&self->pace, false);
    place_followers(self);
    pthread_cond_signal(&self->progress);
}

static bool
work(void *data)
{
    PfsAhead *self = data;
    pfs_points_pack(self->owner->points);
    PFS_LOCKED(&self->lock);
    for (const GList *link = self->queue.head; link != nullptr; link = link->next) {
        if (resolve_a_slice(self, link->data))
            return true;
    }
    Job *job = plan_job(self);
    if (job != nullptr)
        run_job(self, job);
    return job != nullptr;
}

PfsAhead *
pfs_ahead_new(PfsDecoder *owner, const PfsChecksum *checksum)
{
    PfsAhead *self = g_new0(PfsAhead, 1);
    self->owner = owner;
    self->checksum = checksum;
    self->chore = (PfsChore){.work = work, .data = self};
    self->first_bit = UINT64_MAX;
    self->pace.input_bits = owner->input.source->size * 8;
    pthread_mutex_init(&self->lock, nullptr);
    pthread_cond_init(&self->progress, nullptr);
    pfs_crew_add(owner->crew, &self->chore);
    return self;
}

void
pfs_ahead_free(PfsAhead *self)
{
    {
        PFS_LOCKED(&self->lock);
        self->pace.piece_bits = 0;
        while (self->queue.length > 0)
            drop_first(self);
    }
    pfs_crew_withdraw(self->owner->crew, &self->chore);
    for (unsigned i = 0; i < self->job_count; i++)
        g_clear_pointer(&self->jobs[i].piece, pfs_piece_free);
    pthread_cond_destroy(&self->progress);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

/* Returns how many helpers could start on a piece. */
static unsigned
note_position(PfsAhead *self, uint64_t bit, uint64_t output, bool allowed)
{
    PFS_LOCKED(&self->lock);
    pfs_pace_advance(&self->pace, bit, output);
    if (!allowed)
        self->pace.piece_bits = 0;
    /* The owner may be in a block so long that it has passed pieces without meeting the end of one. */
    for (const Job *job; !self->delivering && (job = g_queue_peek_head(&self->queue)) != nullptr &&
                         job->until_bit < bit && job->start_bit < bit;)
        drop_first(self);
    bool wanted = pfs_pace_next_start(&self->pace, 0) > 0;
    self->owner->has_pieces_ahead = self->queue.length > 0 || (wanted && self->job_count > 0);
    return !wanted ? 0 : self->job_count == 0 ? 1 : self->job_count - self->queue.length;
}

void
pfs_ahead_advance(PfsAhead *self, uint64_t bit, uint64_t output, bool allowed)
{
    PfsDecoder *owner = self->owner;
    unsigned hands = note_position(self, bit, output, allowed);
    if (hands == 0 || !pfs_crew_call(owner->crew, hands) || self->job_count > 0)
        return;
    /* Beside one piece for each helper, the owner delivers one, and others wait for it to arrive. */
    unsigned count = pfs_decoder_borrow(owner, PFS_PIECE_BUFFER + sizeof(PfsPiece) + PFS_INPUT_CAPACITY, 2,
                                        MIN(owner->options->threads * 3 / 2 + 1, MAX_JOBS));
    PFS_LOCKED(&self->lock);
    self->job_count = count;
}

bool
pfs_ahead_has_piece_at(PfsAhead *self, uint64_t bit)
{
    if (bit < self->first_bit)
        return false;
    PFS_LOCKED(&self->lock);
    for (const Job *job; (job = g_queue_peek_head(&self->queue)) != nullptr && job->start_bit <= bit;) {
        bool has_start = job->stage != SEARCHING && job->stage != USELESS;
        if (has_start && job->start_bit == bit)
            return true;
        if (has_start)
            pfs_pace_note_outcome(&self->pace, false);
        drop_first(self);
    }
    note_first_bit(self);
    return false;
}

const PfsPiece *
pfs_ahead_take(PfsAhead *self, const uint8_t *window, uint64_t output)
{
    PFS_LOCKED(&self->lock);
    Job *job = g_queue_peek_head(&self->queue);
    job->piece->hurried = true;
    while (job->busy)
        pthread_cond_wait(&self->progress, &self->lock);
    if (job->stage == USELESS) {
        drop_first(self);
        return nullptr;
    }
    if (job->stage == DECODED)
        place(job, window, output);
    place_followers(self);
    pfs_pace_note_outcome(&self->pace, true);
    self->slices_given = 0;
    self->delivering = true;
    pfs_decoder_count_piece(self->owner);
    return job->piece;
}

const PfsSlice *
pfs_ahead_next_slice(PfsAhead *self)
{
    PFS_LOCKED(&self->lock);
    Job *job = g_queue_peek_head(&self->queue);
    if (self->slices_given == job->slice_count) {
        self->delivering = false;
        drop_first(self);
        return nullptr;
    }
    const PfsSlice *slice = &job->slices[self->slices_given++];
    while (slice->data == nullptr) {
        if (!resolve_a_slice(self, job))
            pthread_cond_wait(&self->progress, &self->lock);
    }
    return slice;
}
