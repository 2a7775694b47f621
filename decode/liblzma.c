#include "decode/liblzma.h"

#include <inttypes.h>

bool
pfs_liblzma_check(lzma_ret status, const char *what, const PfsInput *input, GError **error)
{
    switch (status) {
    case LZMA_OK:
    case LZMA_STREAM_END:
        return true;
    case LZMA_MEM_ERROR:
        return pfs_fault(error, ENOMEM, "decoding %s", what);
    case LZMA_BUF_ERROR:
        return pfs_input_truncated(input, what, error);
    case LZMA_OPTIONS_ERROR:
    case LZMA_UNSUPPORTED_CHECK:
        return pfs_damage(error, PFS_DAMAGE_UNSUPPORTED, "unknown filter or check in %s at byte %" PRIu64,
                          what, input->offset);
    default:
        return pfs_damage(error, PFS_DAMAGE_FORMAT, "invalid %s near byte %" PRIu64, what, input->offset);
    }
}

bool
pfs_liblzma_step(lzma_stream *stream, PfsInput *input, const char *what, uint8_t *buffer, size_t length,
                 size_t *count, bool *finished, GError **error)
{
    if (!pfs_input_fill(input, 1, error))
        return false;
    stream->next_in = input->next;
    stream->avail_in = input->available;
    stream->next_out = buffer;
    stream->avail_out = length;
    lzma_ret status = lzma_code(stream, LZMA_RUN);
    *count = length - stream->avail_out;
    *finished = status == LZMA_STREAM_END;
    pfs_input_skip(input, input->available - stream->avail_in);
    return pfs_liblzma_check(status, what, input, error);
}
