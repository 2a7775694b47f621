#include "cache/work/chunks.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "decode/base/lock.h"

/* A copy this short costs less than pinning its slot. */
constexpr int SHORT_COPY = 512;

/* Retired chunks are reused before any others, but not at once, in case the guess was wrong. */
constexpr int RETIRED_GRACE = 128;

/* A chunk has 64 records, of the size that a tar has. */
constexpr size_t RECORD = PFS_CHUNK / 64;

typedef struct {
    PfsKey key; /* owner and chunk number */
    GList link;
    GQueue *queue; /* that holds link; nullptr while the slot is being filled */
    unsigned pins;
    uint64_t taken; /* a bit for each record; see pfs_chunks_note_taken() */
} Slot;

struct PfsChunks {
    PfsBudget *budget;
    uint8_t *memory;
    size_t capacity;
    _Atomic uint64_t owners;

    pthread_mutex_t lock; /* guards the rest; a slot's bytes do not change while it is pinned */
    Slot *slots;
    size_t touched; /* the slots from here on are not initialised */
    GHashTable *by_key;
    GQueue live; /* oldest first, like retired */
    GQueue retired;
};

static void shrink(void *chunks, uint64_t bytes);

PfsChunks *
pfs_chunks_new(PfsBudget *budget, GError **error)
{
    size_t capacity = MAX(MIN(budget->memory, SIZE_MAX / 2) / PFS_CHUNK, 1);
    Slot *slots = g_try_new(Slot, capacity);
    void *memory = mmap(nullptr, capacity * PFS_CHUNK, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED || slots == nullptr) {
        g_free(slots);
        pfs_set_fault(error, ENOMEM, "reserving memory=%" G_GUINT64_FORMAT, budget->memory);
        return nullptr;
    }
    /* Faulting in small pages would cost a third as much as inflating into them. */
    madvise(memory, capacity * PFS_CHUNK, MADV_HUGEPAGE);
    PfsChunks *self = g_new(PfsChunks, 1);
    *self = (PfsChunks){.budget = budget,
                        .memory = memory,
                        .capacity = capacity,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .slots = slots,
                        .by_key = g_hash_table_new(pfs_key_hash, pfs_key_equal)};
    budget->shrink_chunks = shrink;
    budget->data = self;
    return self;
}

void
pfs_chunks_free(PfsChunks *self)
{
    munmap(self->memory, self->capacity * PFS_CHUNK);
    g_hash_table_unref(self->by_key);
    g_free(self->slots);
    g_free(self);
}

uint64_t
pfs_chunks_new_owner(PfsChunks *self)
{
    return atomic_fetch_add(&self->owners, 1) + 1;
}

static uint8_t *
bytes_of(const PfsChunks *self, const Slot *slot)
{
    return self->memory + (size_t)(slot - self->slots) * PFS_CHUNK;
}

static Slot *
find(const PfsChunks *self, uint64_t owner, uint64_t offset)
{
    return g_hash_table_lookup(self->by_key, &(PfsKey){owner, offset / PFS_CHUNK});
}

static void
move_to(Slot *slot, GQueue *queue)
{
    if (slot->queue != nullptr)
        g_queue_unlink(slot->queue, &slot->link);
    slot->queue = queue;
    slot->link.data = slot;
    if (queue != nullptr)
        g_queue_push_tail_link(queue, &slot->link);
}

static Slot *
evict(PfsChunks *self, const GQueue *queue)
{
    for (GList *link = queue->head; link != nullptr; link = link->next) {
        Slot *slot = link->data;
        if (slot->pins == 0) {
            g_hash_table_remove(self->by_key, slot);
            move_to(slot, nullptr);
            return slot;
        }
    }
    return nullptr;
}

/* Gives back the memory of the last slots, as far as nobody is using them. */
static void
shrink(void *chunks, uint64_t bytes)
{
    PfsChunks *self = chunks;
    PFS_LOCKED(&self->lock);
    size_t freed = 0;
    for (; freed < bytes && self->touched > 0; freed += PFS_CHUNK, self->touched--) {
        Slot *slot = &self->slots[self->touched - 1];
        if (slot->queue == nullptr || slot->pins > 0)
            break;
        g_hash_table_remove(self->by_key, slot);
        move_to(slot, nullptr);
    }
    madvise(self->memory + self->touched * PFS_CHUNK, freed, MADV_DONTNEED);
    pfs_budget_release(self->budget, PFS_USE_CHUNKS, freed);
}

/* nullptr if the chunk is there already, or every slot is in use. */
static Slot *
claim(PfsChunks *self, uint64_t owner, uint64_t offset)
{
    PFS_LOCKED(&self->lock);
    if (find(self, owner, offset) != nullptr)
        return nullptr;
    Slot *slot = self->retired.length > MIN(RETIRED_GRACE, self->capacity / 16) ? evict(self, &self->retired)
                                                                                : nullptr;
    if (slot == nullptr && self->touched < self->capacity &&
        pfs_budget_take(self->budget, PFS_USE_CHUNKS, PFS_CHUNK)) {
        slot = &self->slots[self->touched++];
        *slot = (Slot){};
    }
    if (slot == nullptr)
        slot = evict(self, &self->live);
    return slot != nullptr ? slot : evict(self, &self->retired);
}

static void
publish(PfsChunks *self, Slot *slot, uint64_t owner, uint64_t offset)
{
    PFS_LOCKED(&self->lock);
    bool duplicate = find(self, owner, offset) != nullptr;
    slot->key = (PfsKey){duplicate ? 0 : owner, offset / PFS_CHUNK};
    slot->taken = 0;
    if (!duplicate)
        g_hash_table_add(self->by_key, slot);
    move_to(slot, duplicate ? &self->retired : &self->live);
}

void
pfs_chunks_put(PfsChunks *self, uint64_t owner, const uint8_t *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size; done += PFS_CHUNK) {
        Slot *slot = claim(self, owner, offset + done);
        if (slot != nullptr) {
            memcpy(bytes_of(self, slot), data + done, MIN(PFS_CHUNK, size - done));
            publish(self, slot, owner, offset + done);
        }
    }
}

size_t
pfs_chunks_get(PfsChunks *self, uint64_t owner, uint8_t *buffer, size_t length, uint64_t offset)
{
    PFS_LOCKED(&self->lock);
    size_t done = 0;
    for (Slot *slot; done < length && (slot = find(self, owner, offset + done)) != nullptr;) {
        size_t within = (offset + done) % PFS_CHUNK;
        size_t count = MIN(length - done, PFS_CHUNK - within);
        move_to(slot, &self->live);
        slot->pins++;
        if (count > SHORT_COPY)
            pthread_mutex_unlock(&self->lock);
        memcpy(buffer + done, bytes_of(self, slot) + within, count);
        if (count > SHORT_COPY)
            pthread_mutex_lock(&self->lock);
        slot->pins--;
        done += count;
    }
    return done;
}

bool
pfs_chunks_has(PfsChunks *self, uint64_t owner, uint64_t offset)
{
    PFS_LOCKED(&self->lock);
    return find(self, owner, offset) != nullptr;
}

unsigned
pfs_chunks_retire(PfsChunks *self, uint64_t owner, uint64_t start, uint64_t end)
{
    PFS_LOCKED(&self->lock);
    unsigned count = 0;
    for (; start < end; start += PFS_CHUNK) {
        Slot *slot = find(self, owner, start);
        if (slot != nullptr)
            move_to(slot, &self->retired);
        count += slot != nullptr;
    }
    return count;
}

/* Up to three records in a row are likely to be headers, which no reader takes. */
static bool
is_used_up(const Slot *slot)
{
    uint64_t left = ~slot->taken;
    return (left & left >> 1 & left >> 2 & left >> 3) == 0;
}

unsigned
pfs_chunks_note_taken(PfsChunks *self, uint64_t owner, uint64_t start, uint64_t end)
{
    PFS_LOCKED(&self->lock);
    unsigned count = 0;
    for (uint64_t chunk = start - start % PFS_CHUNK; chunk < end; chunk += PFS_CHUNK) {
        Slot *slot = find(self, owner, chunk);
        if (slot == nullptr)
            continue;
        unsigned first = (MAX(start, chunk) - chunk) / RECORD;
        unsigned last = (MIN(end, chunk + PFS_CHUNK) - 1 - chunk) / RECORD;
        slot->taken |= UINT64_MAX << first & UINT64_MAX >> (63 - last);
        if (is_used_up(slot))
            move_to(slot, &self->retired);
        count += is_used_up(slot);
    }
    return count;
}
