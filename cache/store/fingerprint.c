/* The fingerprint is the sum of a hash of each block and its number, so the order does not matter. */
#include "cache/store/fingerprint.h"

#include <stdatomic.h>

#include "cache/work/key.h"
#include "decode/base/lock.h"

#ifdef PFS_HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h> /* the same hashes, with the widest vectors that the CPU has */
#endif

constexpr size_t BLOCK = 4 << 10;
constexpr int WORD_BITS = 64;
/* A larger source gets no fingerprint, because each block takes a bit of memory. */
constexpr uint64_t MAX_SIZE = (uint64_t)1 << 40;
constexpr int CARRIES = 8;
constexpr size_t LONGEST_READ = 64 * BLOCK;

/* The start of a block in which a read ended. The next read of that thread is likely to complete it. */
typedef struct {
    uint64_t end; /* in the source; 0 if unused */
    uint8_t bytes[BLOCK];
} Carry;

typedef struct {
    PfsSource source;
    PfsSource *input;
    _Atomic uint64_t sum;
    _Atomic uint64_t hashed; /* bytes */
    pthread_mutex_t lock;    /* guards the next two */
    Carry *carries;          /* nullptr until one is needed */
    unsigned next_carry;
    _Atomic uint64_t seen[]; /* a bit for each block */
} Tap;

static size_t
block_length(const Tap *self, uint64_t start)
{
    return MIN(BLOCK, self->source.size - start);
}

static bool
was_seen(Tap *self, uint64_t offset)
{
    return (self->seen[offset / BLOCK / WORD_BITS] >> (offset / BLOCK % WORD_BITS) & 1) != 0;
}

static void
add_block(Tap *self, const uint8_t *bytes, uint64_t start)
{
    uint64_t bit = (uint64_t)1 << (start / BLOCK % WORD_BITS);
    if ((atomic_fetch_or(&self->seen[start / BLOCK / WORD_BITS], bit) & bit) != 0)
        return;
    size_t length = block_length(self, start);
    uint64_t both[] = {start, XXH3_64bits(bytes, length)};
    self->sum += XXH3_64bits(both, sizeof both);
    self->hashed += length;
}

/* Takes bytes that lie within one block, and do not fill it. */
static void
add_part(Tap *self, const uint8_t *bytes, size_t length, uint64_t offset)
{
    uint64_t start = offset - offset % BLOCK;
    PFS_LOCKED(&self->lock);
    if (self->carries == nullptr)
        self->carries = g_new0(Carry, CARRIES);
    Carry *carry = nullptr;
    for (Carry *other = self->carries; other < self->carries + CARRIES; other++) {
        if (other->end > start && other->end >= offset && other->end < start + BLOCK)
            carry = other;
    }
    if (carry == nullptr && offset > start)
        return;
    if (carry == nullptr) {
        carry = &self->carries[self->next_carry++ % CARRIES];
        carry->end = 0;
    }
    memcpy(carry->bytes + (offset - start), bytes, length);
    carry->end = MAX(carry->end, offset + length);
    if (carry->end == start + block_length(self, start)) {
        add_block(self, carry->bytes, start);
        carry->end = 0;
    }
}

static bool
tap_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    Tap *self = (Tap *)source;
    if (!pfs_source_read(self->input, buffer, length, offset, error))
        return false;
    for (size_t done = 0, count; done < length && source->size <= MAX_SIZE; done += count) {
        uint64_t at = offset + done;
        count = MIN(length - done, BLOCK - at % BLOCK);
        if (count == block_length(self, at - at % BLOCK))
            add_block(self, (const uint8_t *)buffer + done, at);
        else if (!was_seen(self, at))
            add_part(self, (const uint8_t *)buffer + done, count, at);
    }
    return true;
}

static void
tap_destroy(PfsSource *source)
{
    Tap *self = (Tap *)source;
    pfs_source_unref(self->input);
    g_free(self->carries);
    g_free(self);
}

PfsSource *
pfs_fingerprint_tap(PfsSource *input)
{
    static const PfsSourceOps ops = {tap_read, tap_destroy};
    size_t words = input->size <= MAX_SIZE ? input->size / BLOCK / WORD_BITS + 1 : 0;
    Tap *self = g_malloc0(sizeof *self + words * sizeof self->seen[0]);
    pfs_source_init(&self->source, &ops, input->size);
    self->input = pfs_source_ref(input);
    pthread_mutex_init(&self->lock, nullptr);
    return &self->source;
}

bool
pfs_fingerprint_finish(PfsSource *tap, uint64_t most, uint64_t *fingerprint)
{
    Tap *self = (Tap *)tap;
    uint64_t missing = tap->size - self->hashed;
    if (tap->size > MAX_SIZE || missing > most)
        return false;
    g_autofree void *buffer = g_malloc(MIN(missing, LONGEST_READ));
    for (uint64_t start = 0; self->hashed < tap->size; start += BLOCK) {
        uint64_t end = start;
        while (end < tap->size && end - start < LONGEST_READ && !was_seen(self, end))
            end += block_length(self, end);
        if (end > start && !pfs_source_read(tap, buffer, end - start, start, nullptr))
            return false;
    }
    *fingerprint = self->sum;
    return true;
}
