#include "decode/deflate/inflate.h"

PfsDecoder *
pfs_inflating_new(size_t size, const PfsDecoderOps *ops, const PfsDecoderSetup *setup, GError **error)
{
    g_autoptr(PfsDecoder) decoder = pfs_decoder_new(size, ops, setup);
    PfsInflating *self = (PfsInflating *)decoder;
    self->inflater = pfs_inflater_new(decoder);
    self->in_stream = setup->from != NULL && setup->from->context != 0;
    self->verifying = setup->from == NULL || setup->points != NULL;
    if (self->in_stream && !pfs_inflater_resume(self->inflater, setup->from, error))
        return NULL;
    return g_steal_pointer(&decoder);
}

void
pfs_inflating_clear(PfsDecoder *decoder)
{
    pfs_inflater_free(((PfsInflating *)decoder)->inflater);
}
