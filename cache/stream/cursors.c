#include "cache/stream/cursors.h"

#include "cache/work/scheduler.h"
#include "decode/base/lock.h"

/* A cursor is cheap if a new decoder would reach it within this many bytes. */
constexpr uint64_t CHEAP = 4 << 20;
/* Of cheap cursors, and again of costly ones. */
constexpr int MAX_IDLE = 32;
/* What a decoder takes beside its window. */
constexpr uint64_t DECODER_MEMORY = 256 << 10;
/* Kept however short memory is: a walk needs one for an archive and one for a member. */
constexpr int MIN_IDLE = 2;
constexpr GTimeSpan CHEAP_LIFE = 5 * G_TIME_SPAN_SECOND;
constexpr GTimeSpan COSTLY_LIFE = 5 * G_TIME_SPAN_MINUTE;

/* Streams are spread over several conditions, so that progress in one wakes few threads. */
constexpr int CONDITIONS = 16;

struct PfsCursors {
    PfsBudget *budget;
    pthread_mutex_t lock; /* guards all; decoders are freed outside it, as that can destroy a stream */
    pthread_cond_t moved[CONDITIONS];
    GQueue all; /* most recently returned first */
};

PfsCursors *
pfs_cursors_new(PfsBudget *budget)
{
    PfsCursors *self = g_new0(PfsCursors, 1);
    self->budget = budget;
    pthread_mutex_init(&self->lock, nullptr);
    for (size_t i = 0; i < CONDITIONS; i++)
        pthread_cond_init(&self->moved[i], nullptr);
    return self;
}

void
pfs_cursors_free(PfsCursors *self)
{
    g_free(self);
}

static PfsCursor *
nearest(PfsCursors *self, const PfsCursorRequest *request)
{
    PfsCursor *best = nullptr;
    for (GList *link = self->all.head; link != nullptr; link = link->next) {
        PfsCursor *cursor = link->data;
        bool on_its_way = cursor->busy && request->start < cursor->target;
        if (cursor->owner == request->owner && !(cursor->busy && cursor->is_idly_used) &&
            cursor->position <= request->start && (on_its_way || cursor->position >= request->span_start) &&
            (best == nullptr || cursor->position > best->position))
            best = cursor;
    }
    return best;
}

PfsCursor *
pfs_cursors_take(PfsCursors *self, const PfsCursorRequest *request)
{
    PFS_LOCKED(&self->lock);
    PfsCursor *cursor;
    for (;;) {
        if (request->arrived(request->data, request->start))
            return nullptr;
        cursor = nearest(self, request);
        if (cursor == nullptr || !cursor->busy)
            break;
        pthread_cond_wait(&self->moved[request->owner % CONDITIONS], &self->lock);
    }
    if (request->start - (cursor != nullptr ? cursor->position : request->span_start) > request->max_detour)
        return nullptr;
    if (cursor == nullptr) {
        cursor = g_new(PfsCursor, 1);
        *cursor = (PfsCursor){.owner = request->owner, .position = request->span_start, .link.data = cursor};
        g_queue_push_head_link(&self->all, &cursor->link);
        pfs_budget_charge(self->budget, PFS_USE_DECODERS, DECODER_MEMORY);
    }
    cursor->busy = true;
    cursor->is_idly_used = pfs_current_urgency() == PFS_IDLE;
    cursor->target = request->end;
    return cursor;
}

void
pfs_cursors_advance(PfsCursors *self, PfsCursor *cursor, uint64_t position)
{
    {
        PFS_LOCKED(&self->lock);
        cursor->position = position;
    }
    pthread_cond_broadcast(&self->moved[cursor->owner % CONDITIONS]);
}

static void
cursor_free(PfsCursors *self, PfsCursor *cursor)
{
    g_clear_pointer(&cursor->decoder, pfs_decoder_free);
    pfs_budget_release(self->budget, PFS_USE_DECODERS, DECODER_MEMORY);
    g_free(cursor);
}

/* Offers the idle cursors to `unwanted`, most recently returned first. */
static void
drop_idle(PfsCursors *self, bool (*unwanted)(const PfsCursor *cursor, void *state), void *state)
{
    GQueue dropped = G_QUEUE_INIT;
    {
        PFS_LOCKED(&self->lock);
        for (GList *link = self->all.head, *next; link != nullptr; link = next) {
            next = link->next;
            if (!((PfsCursor *)link->data)->busy && unwanted(link->data, state)) {
                g_queue_unlink(&self->all, link);
                g_queue_push_tail_link(&dropped, link);
            }
        }
    }
    for (GList *link; (link = g_queue_pop_head_link(&dropped)) != nullptr;)
        cursor_free(self, link->data);
}

typedef struct {
    unsigned most;      /* of each kind */
    unsigned counts[2]; /* of costly cursors, and of cheap ones */
} Allowance;

static bool
is_surplus(const PfsCursor *cursor, void *data)
{
    Allowance *allowance = data;
    return ++allowance->counts[cursor->cost < CHEAP] > allowance->most;
}

void
pfs_cursors_return(PfsCursors *self, PfsCursor *cursor, bool reusable, uint64_t cost)
{
    {
        PFS_LOCKED(&self->lock);
        pthread_cond_broadcast(&self->moved[cursor->owner % CONDITIONS]);
        g_queue_unlink(&self->all, &cursor->link);
        cursor->busy = false;
        cursor->cost = cost;
        cursor->used = g_get_monotonic_time();
        if (reusable)
            g_queue_push_head_link(&self->all, &cursor->link);
    }
    uint64_t affordable =
        pfs_budget_excess(self->budget, PFS_USE_DECODERS) > 0 ? 0 : self->budget->memory / 4 / DECODER_MEMORY;
    if (reusable)
        drop_idle(self, is_surplus, &(Allowance){.most = CLAMP(affordable, MIN_IDLE, MAX_IDLE)});
    else
        cursor_free(self, cursor);
}

static bool
has_owner(const PfsCursor *cursor, void *owner)
{
    return cursor->owner == *(uint64_t *)owner;
}

void
pfs_cursors_drop_owner(PfsCursors *self, uint64_t owner)
{
    drop_idle(self, has_owner, &owner);
}

static PfsCursor *
take_oldest_with_loan(PfsCursors *self, unsigned lane)
{
    PFS_LOCKED(&self->lock);
    for (GList *link = self->all.tail; link != nullptr; link = link->prev) {
        PfsCursor *cursor = link->data;
        if (!cursor->busy && cursor->decoder->depth == lane && pfs_decoder_has_window(cursor->decoder)) {
            g_queue_unlink(&self->all, link);
            return cursor;
        }
    }
    return nullptr;
}

bool
pfs_cursors_reclaim(void *cursors, unsigned lane)
{
    PfsCursor *cursor = take_oldest_with_loan(cursors, lane);
    if (cursor != nullptr)
        cursor_free(cursors, cursor);
    return cursor != nullptr;
}

static bool
is_unused(const PfsCursor *cursor, [[maybe_unused]] void *state)
{
    return g_get_monotonic_time() - cursor->used > (cursor->cost < CHEAP ? CHEAP_LIFE : COSTLY_LIFE);
}

void
pfs_cursors_drop_unused(PfsCursors *self)
{
    drop_idle(self, is_unused, nullptr);
}
