/* A buffered forward reader over a source: what a decoder takes its bytes from. One thread at a time. */
#pragma once
#include "decode/source.h"

#define PFS_INPUT_CAPACITY ((size_t)64 << 10)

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
bool pfs_input_fill(PfsInput *self, size_t wanted, GError **error);

/* Like pfs_input_fill(), but too few bytes are `truncated` damage: "WHAT ends at byte N". */
bool pfs_input_need(PfsInput *self, size_t wanted, const char *what, GError **error);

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
