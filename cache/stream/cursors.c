#include "cache/stream/cursors.h"

#include <sched.h>

#include "decode/base/lock.h"

/* A cursor is cheap if a new decoder would reach it within this many bytes. */
#define CHEAP ((uint64_t)4 << 20)
/* Of cheap cursors, and again of costly ones. */
#define MAX_IDLE 32
/* Kept whatever their windows: a walk needs one for an archive and one for a member. */
#define MIN_IDLE 2
#define CHEAP_LIFE (5 * G_TIME_SPAN_SECOND)
#define COSTLY_LIFE (5 * G_TIME_SPAN_MINUTE)
/* After a wait, nobody gives way for this long. */
#define HURRY (50 * G_TIME_SPAN_MILLISECOND)

/* Streams are spread over several conditions, so that progress in one wakes few threads. */
#define CONDITIONS 16

struct PfsCursors {
    uint64_t memory;
    _Atomic gint64 last_wait;
    pthread_mutex_t lock; /* guards all; decoders are freed outside it, as that can destroy a stream */
    pthread_cond_t moved[CONDITIONS];
    GQueue all; /* most recently returned first */
};

PfsCursors *
pfs_cursors_new(uint64_t memory)
{
    PfsCursors *self = g_new0(PfsCursors, 1);
    self->memory = memory;
    pthread_mutex_init(&self->lock, NULL);
    for (size_t i = 0; i < CONDITIONS; i++)
        pthread_cond_init(&self->moved[i], NULL);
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
    PfsCursor *best = NULL;
    for (GList *link = self->all.head; link != NULL; link = link->next) {
        PfsCursor *cursor = link->data;
        bool on_its_way = cursor->busy && request->start < cursor->target;
        if (cursor->owner == request->owner && cursor->position <= request->start &&
            (on_its_way || cursor->position >= request->span_start) &&
            (best == NULL || cursor->position > best->position))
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
            return NULL;
        cursor = nearest(self, request);
        if (cursor == NULL || !cursor->busy)
            break;
        pthread_cond_wait(&self->moved[request->owner % CONDITIONS], &self->lock);
        self->last_wait = g_get_monotonic_time();
    }
    if (request->start - (cursor != NULL ? cursor->position : request->span_start) > request->max_detour)
        return NULL;
    if (cursor == NULL) {
        cursor = g_new(PfsCursor, 1);
        *cursor = (PfsCursor){.owner = request->owner, .position = request->span_start, .link.data = cursor};
        g_queue_push_head_link(&self->all, &cursor->link);
    }
    cursor->busy = true;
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

void
pfs_cursors_give_way(PfsCursors *self)
{
    if (g_get_monotonic_time() - self->last_wait > HURRY)
        sched_yield();
}

static void
cursor_free(PfsCursor *cursor)
{
    g_clear_pointer(&cursor->decoder, pfs_decoder_free);
    g_free(cursor);
}

/* Offers the idle cursors to `unwanted`, most recently returned first. */
static void
drop_idle(PfsCursors *self, bool (*unwanted)(const PfsCursor *cursor, void *state), void *state)
{
    GQueue dropped = G_QUEUE_INIT;
    {
        PFS_LOCKED(&self->lock);
        for (GList *link = self->all.head, *next; link != NULL; link = next) {
            next = link->next;
            if (!((PfsCursor *)link->data)->busy && unwanted(link->data, state)) {
                g_queue_unlink(&self->all, link);
                g_queue_push_tail_link(&dropped, link);
            }
        }
    }
    for (GList *link; (link = g_queue_pop_head_link(&dropped)) != NULL;)
        cursor_free(link->data);
}

typedef struct {
    uint64_t max_memory;
    unsigned count;
    uint64_t memory;
} Allowance;

/* Takes an Allowance for costly cursors and one for cheap ones. */
static bool
is_surplus(const PfsCursor *cursor, void *allowances)
{
    Allowance *own = (Allowance *)allowances + (cursor->cost < CHEAP);
    uint64_t window = pfs_decoder_window(cursor->decoder);
    own->count++;
    own->memory += window <= PFS_FREE_WINDOW ? window : 0;
    return own->count > MAX_IDLE || (own->count > MIN_IDLE && own->memory > own->max_memory);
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
    Allowance allowances[] = {{.max_memory = self->memory / 2}, {.max_memory = self->memory / 4}};
    if (reusable)
        drop_idle(self, is_surplus, allowances);
    else
        cursor_free(cursor);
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

static bool
has_window(const PfsCursor *cursor, G_GNUC_UNUSED void *state)
{
    return pfs_decoder_window(cursor->decoder) > PFS_FREE_WINDOW;
}

void
pfs_cursors_drop_windows(PfsCursors *self)
{
    drop_idle(self, has_window, NULL);
}

static bool
is_unused(const PfsCursor *cursor, G_GNUC_UNUSED void *state)
{
    return g_get_monotonic_time() - cursor->used > (cursor->cost < CHEAP ? CHEAP_LIFE : COSTLY_LIFE);
}

void
pfs_cursors_drop_unused(PfsCursors *self)
{
    drop_idle(self, is_unused, NULL);
}
