#include "decode/deflate/raw.h"

#include "decode/deflate/inflate.h"

static bool
decode(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    PfsInflating *self = (PfsInflating *)decoder;
    if (self->in_stream)
        return pfs_inflater_step(self->inflater, buffer, length, count, &decoder->ended, error);
    self->in_stream = true;
    return pfs_inflater_start(self->inflater, error);
}

static const PfsDecoderOps ops = {decode, pfs_inflating_clear};

PfsDecoder *
pfs_raw_deflate_open(const PfsDecoderSetup *setup, GError **error)
{
    return pfs_inflating_new(sizeof(PfsInflating), &ops, setup, error);
}

PfsDecoder *
pfs_deflate64_open(const PfsDecoderSetup *setup, GError **error)
{
    return pfs_inflating_new_of_kind(PFS_DEFLATE64, sizeof(PfsInflating), &ops, setup, error);
}
