/* Reads a PfsSource forward through a buffer. Decoders take their compressed bytes from it. One thread at a
 * time may use it. */
#pragma once
#include <string.h>

#include "decode/base/source.h"

constexpr size_t PFS_INPUT_CAPACITY = 64 << 10;

typedef struct {
    PfsSource *source;
    const uint8_t *next; /* the byte at `offset` */
    size_t available;    /* bytes buffered from `next` on */
    uint64_t offset;
    uint8_t *buffer;
} PfsInput;

/* Takes its own reference to source. */
void pfs_input_init(PfsInput *self, PfsSource *source, uint64_t offset);
void pfs_input_clear(PfsInput *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PfsInput, pfs_input_clear)

/* Makes at least `wanted` bytes available (PFS_INPUT_CAPACITY at most), or all that remain. */
[[nodiscard]] bool pfs_input_fill(PfsInput *self, size_t wanted, GError **error);

/* Like pfs_input_fill(), but too few bytes are `truncated` damage: "WHAT ends at byte N". */
[[nodiscard]] bool pfs_input_need(PfsInput *self, size_t wanted, const char *what, GError **error);

/* Reports that same damage, and returns false. */
[[nodiscard]] bool pfs_input_truncated(const PfsInput *self, const char *what, GError **error);

/* Checks that `magic` comes next, without passing it. Else it is `format`: "no WHAT at byte N". */
[[nodiscard]] bool pfs_input_expect(PfsInput *self, const void *magic, size_t size, const char *what,
                                    GError **error);

/* For whoever looks at a source in several places: one read serves them all if it is small. Returns a copy in
 * memory, or else a new reference to the source. */
PfsSource *pfs_input_load_if_small(PfsSource *source, GError **error);

/* Room for a block whose size comes from input. Start with zeros, and g_free() the data. */
typedef struct {
    uint8_t *data;
    size_t capacity;
} PfsBuffer;

/* Growing loses the contents. */
[[nodiscard]] bool pfs_buffer_reserve(PfsBuffer *self, size_t size, GError **error);

/* These three move on past what they read, and report too few bytes as pfs_input_need() does. */
[[nodiscard]] bool pfs_input_pass(PfsInput *self, uint64_t size, const char *what, GError **error);
[[nodiscard]] bool pfs_input_read(PfsInput *self, PfsBuffer *buffer, size_t size, const char *what,
                                  GError **error);
/* Seven bits to a byte, lowest first. Bits beyond 64 are dropped. */
[[nodiscard]] bool pfs_input_varint(PfsInput *self, uint64_t *value, const char *what, GError **error);

/* Moves to any offset, no further than the end. The buffer is kept if it holds that offset. */
void pfs_input_seek(PfsInput *self, uint64_t offset);

static inline void
pfs_input_skip(PfsInput *self, uint64_t count)
{
    pfs_input_seek(self, self->offset + count);
}

static inline uint64_t
pfs_input_remaining(const PfsInput *self)
{
    return self->source->size - self->offset;
}

/* The little-endian number in the first `width` bytes. */
static inline uint64_t
pfs_little_endian(const uint8_t *bytes, size_t width)
{
    uint64_t value = 0;
    while (width-- > 0)
        value = value << 8 | bytes[width];
    return value;
}

static inline uint64_t
pfs_big_endian(const uint8_t *bytes, size_t width)
{
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | bytes[i];
    return value;
}

/* Whether data begins with magic, or is a part of it that was cut off. */
static inline bool
pfs_could_start_with(const uint8_t *data, size_t size, const void *magic, size_t magic_size)
{
    return memcmp(data, magic, MIN(size, magic_size)) == 0;
}

static inline bool
pfs_starts_with(const uint8_t *data, size_t size, const void *magic, size_t magic_size)
{
    return size >= magic_size && memcmp(data, magic, magic_size) == 0;
}
