#include "decode/base/points.h"

#include <zstd.h>

#include "decode/base/chunks.h"
#include "decode/base/lock.h"

/* Closer points would save less time than loading them takes. */
constexpr uint64_t MIN_SPAN = 32 << 10;
constexpr uint64_t MIN_SPAN_WITH_STATE = 128 << 10;

/* Points and chunk checksums take this share of the input's size, up to a total that a scan can hold in
 * memory. Data that packs so well that its checksums take it all still needs some points. */
constexpr double BUDGET_SHARE = 0.072;
/* Once they would take this much, the share falls towards a thinner one. */
constexpr double BUDGET_THIN_FROM = 16 << 20;
constexpr double BUDGET_THIN_SHARE = 0.017;
constexpr double BUDGET_MAX = 40 << 20;
constexpr double CHECKSUM_SHARE = (double)sizeof(uint32_t) / PFS_CHUNK;
constexpr double LEAST_PART = 0.125;

typedef struct {
    PfsPointRecord record;
    GBytes *state; /* once it is packed, that takes its place, or nullptr if packing failed */
    bool packed;
} Offer;

struct PfsPoints {
    double share;
    uint64_t last_output; /* the offering thread's */

    pthread_mutex_t lock; /* guards the rest, but for an offer that a thread is packing */
    GQueue offers;
    GList *unclaimed; /* the first offer that nobody has begun to pack */
    uint64_t spent;
    uint64_t last_cost;
    GByteArray *records;
    GByteArray *states;
    GQueue idle_packers;
};

PfsPoints *
pfs_points_new(uint64_t input_size)
{
    PfsPoints *self = g_new0(PfsPoints, 1);
    self->share = CLAMP(BUDGET_THIN_FROM / (double)(input_size + 1), BUDGET_THIN_SHARE, BUDGET_SHARE);
    self->share = MIN(self->share, BUDGET_MAX / (double)(input_size + 1));
    pthread_mutex_init(&self->lock, nullptr);
    self->last_cost = 8 << 10;
    self->records = g_byte_array_new();
    self->states = g_byte_array_new();
    return self;
}

PfsPoints *
pfs_points_new_part(const PfsPoints *whole, uint64_t input_offset)
{
    PfsPoints *self = pfs_points_new(0);
    self->share = whole->share;
    self->spent = (uint64_t)(whole->share * (double)input_offset);
    return self;
}

static void
offer_free(void *offer)
{
    g_bytes_unref(((Offer *)offer)->state);
    g_free(offer);
}

void
pfs_points_free(PfsPoints *self)
{
    g_queue_clear_full(&self->offers, offer_free);
    g_clear_pointer(&self->records, g_byte_array_unref);
    g_clear_pointer(&self->states, g_byte_array_unref);
    while (self->idle_packers.length > 0)
        ZSTD_freeCCtx(g_queue_pop_head(&self->idle_packers));
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

static bool
affordable(const PfsPoints *self, uint64_t total, uint64_t output, uint64_t input_offset)
{
    double budget = self->share * (double)input_offset;
    double checksums = (double)output * CHECKSUM_SHARE;
    return (double)total <= MAX(budget - checksums, budget * LEAST_PART);
}

bool
pfs_points_wanted(PfsPoints *self, uint64_t output, uint64_t input_offset, bool has_state)
{
    if (self == nullptr || output < self->last_output + (has_state ? MIN_SPAN_WITH_STATE : MIN_SPAN))
        return false;
    PFS_LOCKED(&self->lock);
    uint64_t cost = has_state ? self->last_cost : sizeof(PfsPointRecord);
    return affordable(self, self->spent + cost * (self->offers.length + 1), output, input_offset);
}

void
pfs_points_offer(PfsPoints *self, const PfsSeekPoint *point)
{
    if (!pfs_points_wanted(self, point->output, point->input_bit / 8, point->state_size > 0))
        return;
    Offer *offer = g_new0(Offer, 1);
    offer->record = (PfsPointRecord){point->output, point->input_bit, point->context, 0};
    offer->state = g_bytes_new(point->state, point->state_size);
    self->last_output = point->output;
    PFS_LOCKED(&self->lock);
    g_queue_push_tail(&self->offers, offer);
    if (self->unclaimed == nullptr)
        self->unclaimed = self->offers.tail;
}

void
pfs_points_adopt(PfsPoints *whole, const PfsPoints *part, uint64_t output)
{
    for (const GList *link = part->offers.head; link != nullptr; link = link->next) {
        const Offer *offer = link->data;
        PfsSeekPoint point = {output + offer->record.output, offer->record.input_bit, offer->record.context,
                              nullptr, 0};
        point.state = g_bytes_get_data(offer->state, &point.state_size);
        pfs_points_offer(whole, &point);
    }
}

bool
pfs_points_exist(PfsPoints *self)
{
    PFS_LOCKED(&self->lock);
    return self->spent > 0 || self->offers.length > 0;
}

/* Makes a packer if there is none. Returns nullptr if that or packing fails. */
static GBytes *
pack_state(ZSTD_CCtx **packer, GBytes *state)
{
    size_t size = g_bytes_get_size(state);
    if (size == 0)
        return g_bytes_ref(state);
    if (*packer == nullptr && (*packer = ZSTD_createCCtx()) == nullptr)
        return nullptr;
    size_t room = ZSTD_compressBound(size);
    g_autofree void *packed = g_malloc(room);
    size = ZSTD_compressCCtx(*packer, packed, room, g_bytes_get_data(state, nullptr), size, 1);
    return ZSTD_isError(size) ? nullptr : g_bytes_new_take(g_steal_pointer(&packed), size);
}

/* Call it with the lock, for each packed offer in order. */
static void
record_if_affordable(PfsPoints *self, Offer *offer)
{
    size_t size;
    const guint8 *packed = g_bytes_get_data(offer->state, &size);
    uint64_t cost = size + sizeof offer->record;
    if (size > 0)
        self->last_cost = cost;

    /* The offer was judged by the cost of an earlier one, so allow it some slack. */
    uint64_t total = (uint64_t)self->records->len + self->states->len + cost;
    if (!affordable(self, total - total / 16, offer->record.output, offer->record.input_bit / 8))
        return;
    g_byte_array_append(self->states, packed, size);
    offer->record.state_end = self->states->len;
    g_byte_array_append(self->records, (const guint8 *)&offer->record, sizeof offer->record);
    self->spent = total;
}

void
pfs_points_pack(PfsPoints *self)
{
    PFS_LOCKED(&self->lock);
    while (self->unclaimed != nullptr) {
        Offer *offer = self->unclaimed->data;
        self->unclaimed = self->unclaimed->next;
        ZSTD_CCtx *packer = g_queue_pop_head(&self->idle_packers);
        pthread_mutex_unlock(&self->lock);
        g_autoptr(GBytes) state = offer->state;
        offer->state = pack_state(&packer, state);
        pthread_mutex_lock(&self->lock);
        offer->packed = true;
        if (packer != nullptr)
            g_queue_push_head(&self->idle_packers, packer);

        while ((offer = g_queue_peek_head(&self->offers)) != nullptr && offer->packed) {
            if (offer->state != nullptr)
                record_if_affordable(self, offer);
            offer_free(g_queue_pop_head(&self->offers));
        }
    }
}

unsigned
pfs_points_backlog(PfsPoints *self)
{
    PFS_LOCKED(&self->lock);
    return self->offers.length;
}

void
pfs_points_finish(PfsPoints *self, GBytes **records, GBytes **states)
{
    pfs_points_pack(self);
    *records = g_byte_array_free_to_bytes(g_steal_pointer(&self->records));
    *states = g_byte_array_free_to_bytes(g_steal_pointer(&self->states));
}

GBytes *
pfs_point_state_unpack(const void *packed, size_t size)
{
    g_autofree void *state = g_malloc(PFS_POINT_STATE_MAX);
    size_t length = ZSTD_decompress(state, PFS_POINT_STATE_MAX, packed, size);
    return ZSTD_isError(length) ? nullptr : g_bytes_new_take(g_steal_pointer(&state), length);
}
