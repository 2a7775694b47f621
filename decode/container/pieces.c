#include "decode/container/pieces.h"

GBytes *
pfs_pieces_describe(PfsPiecesKind kind, const uint64_t *sizes, uint32_t count, const char *next_name)
{
    size_t size = sizeof(PfsPieces) + ((size_t)count + 1) * sizeof(uint64_t);
    PfsPieces *self = g_malloc0(size);
    self->kind = kind;
    self->count = count;
    g_strlcpy(self->next_name, next_name, sizeof self->next_name);
    for (uint32_t i = 0; i < count; i++)
        self->starts[i + 1] = self->starts[i] + sizes[i];
    return g_bytes_new_take(self, size);
}

const PfsPieces *
pfs_pieces_of(const PfsDecoderSetup *setup, PfsPiecesKind kind)
{
    size_t size = 0;
    const PfsPieces *self =
        setup->parameters != nullptr ? g_bytes_get_data(setup->parameters, &size) : nullptr;
    return size > sizeof *self && self->kind == kind ? self : nullptr;
}

bool
pfs_pieces_may_go_on(const PfsPieces *self)
{
    const uint64_t *end = &self->starts[self->count];
    return self->count == 1 || end[0] - end[-1] >= end[-1] - end[-2];
}

bool
pfs_piece_missing(const char *name, GError **error)
{
    return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "the piece %s is missing", name);
}
