#include "decode/base/source.h"

#include <inttypes.h>
#include <string.h>

void
pfs_source_init(PfsSource *self, const PfsSourceOps *ops, uint64_t size)
{
    self->ops = ops;
    self->size = size;
    self->refs = 1;
}

bool
pfs_source_read(PfsSource *self, void *buffer, size_t length, uint64_t offset, GError **error)
{
    if (offset > self->size || length > self->size - offset)
        return pfs_fault(error, PFS_BAD_INDEX, "reading past the end, at byte %" PRIu64, offset);
    return length == 0 || self->ops->read(self, buffer, length, offset, error);
}

PfsSource *
pfs_source_ref(PfsSource *self)
{
    pfs_refs_add(&self->refs);
    return self;
}

void
pfs_source_unref(PfsSource *self)
{
    if (pfs_refs_drop(&self->refs))
        self->ops->destroy(self);
}

bool
pfs_all_zeros(const void *data, size_t length)
{
    const uint8_t *bytes = data;
    return length == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0);
}

typedef struct {
    PfsSource source;
    GBytes *bytes;
} Memory;

static bool
memory_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, [[maybe_unused]] GError **error)
{
    memcpy(buffer, (const char *)g_bytes_get_data(((Memory *)source)->bytes, nullptr) + offset, length);
    return true;
}

static void
memory_destroy(PfsSource *source)
{
    g_bytes_unref(((Memory *)source)->bytes);
    g_free(source);
}

PfsSource *
pfs_source_from_bytes(GBytes *bytes)
{
    static const PfsSourceOps ops = {memory_read, memory_destroy};
    Memory *self = g_new(Memory, 1);
    pfs_source_init(&self->source, &ops, g_bytes_get_size(bytes));
    self->bytes = bytes;
    return &self->source;
}

typedef struct {
    PfsSource source;
    uint8_t bytes[];
} Copy;

static bool
copy_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, [[maybe_unused]] GError **error)
{
    memcpy(buffer, ((Copy *)source)->bytes + offset, length);
    return true;
}

PfsSource *
pfs_source_new_copy(const void *data, size_t size)
{
    static const PfsSourceOps ops = {copy_read, (void (*)(PfsSource *))g_free};
    Copy *self = g_malloc(sizeof *self + size);
    pfs_source_init(&self->source, &ops, size);
    memcpy(self->bytes, data, size);
    return &self->source;
}

typedef struct {
    PfsSource *source;
    uint64_t offset; /* in source */
    uint64_t start;  /* in the join */
    uint64_t end;
} Piece;

struct PfsJoin {
    PfsSource source;
    GArray *pieces;
};

static const Piece *
piece_at(const PfsJoin *self, uint64_t offset)
{
    const Piece *first = &g_array_index(self->pieces, Piece, 0);
    for (size_t count = self->pieces->len; count > 1; count -= count / 2) {
        if (first[count / 2].start <= offset)
            first += count / 2;
    }
    return first;
}

static bool
join_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    for (const Piece *piece = piece_at((PfsJoin *)source, offset); length > 0; piece++) {
        size_t count = MIN(length, piece->end - offset);
        if (piece->source == nullptr)
            memset(buffer, 0, count);
        else if (!pfs_source_read(piece->source, buffer, count, piece->offset + offset - piece->start, error))
            return false;
        buffer = (char *)buffer + count;
        offset += count;
        length -= count;
    }
    return true;
}

static void
join_destroy(PfsSource *source)
{
    g_array_unref(((PfsJoin *)source)->pieces);
    g_free(source);
}

static void
piece_clear(void *piece)
{
    g_clear_pointer(&((Piece *)piece)->source, pfs_source_unref);
}

PfsJoin *
pfs_join_new(void)
{
    static const PfsSourceOps ops = {join_read, join_destroy};
    PfsJoin *self = g_new(PfsJoin, 1);
    pfs_source_init(&self->source, &ops, 0);
    self->pieces = g_array_new(false, false, sizeof(Piece));
    g_array_set_clear_func(self->pieces, piece_clear);
    return self;
}

void
pfs_join_add(PfsJoin *self, PfsSource *source, uint64_t offset, uint64_t length)
{
    if (length == 0)
        return;
    uint64_t start = self->source.size;
    Piece piece = {source != nullptr ? pfs_source_ref(source) : nullptr, offset, start, start + length};
    g_array_append_val(self->pieces, piece);
    self->source.size = piece.end;
}

void
pfs_join_add_bytes(PfsJoin *self, GBytes *bytes)
{
    g_autoptr(PfsSource) source = pfs_source_from_bytes(bytes);
    pfs_join_add(self, source, 0, source->size);
}

PfsSource *
pfs_join_finish(PfsJoin *self)
{
    return &self->source;
}

PfsSource *
pfs_source_slice(PfsSource *whole, uint64_t offset, uint64_t length)
{
    PfsJoin *join = pfs_join_new();
    pfs_join_add(join, whole, offset, length);
    return pfs_join_finish(join);
}
