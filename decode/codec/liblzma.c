#include "decode/codec/liblzma.h"

#include <inttypes.h>

/* How far the library runs on after damage depends on the size of its calls. A scan therefore drops the
 * output of the call that failed, and calls end at multiples of this, so every scan drops the same. */
constexpr int STEP = 4096;

static void *
allocate(void *decoder, size_t count, size_t size)
{
    return pfs_decoder_allocate(decoder, count * size);
}

void
pfs_liblzma_init(lzma_stream *stream, lzma_allocator *allocator, PfsDecoder *decoder)
{
    *allocator = (lzma_allocator){.alloc = allocate, .opaque = decoder};
    *stream = (lzma_stream){.allocator = allocator};
}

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
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "unknown filter or check in %s at byte %" PRIu64,
                         what, input->offset);
    default:
        return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid %s near byte %" PRIu64, what, input->offset);
    }
}

bool
pfs_liblzma_step(lzma_stream *stream, PfsDecoder *decoder, const char *what, uint8_t *buffer, size_t length,
                 size_t *count, bool *finished, GError **error)
{
    PfsInput *input = &decoder->input;
    size_t size = MIN(STEP - input->offset % STEP, pfs_input_remaining(input));
    if (!pfs_input_fill(input, size, error))
        return false;
    stream->next_in = input->next;
    stream->avail_in = size;
    stream->next_out = buffer;
    stream->avail_out = length;
    lzma_ret status = lzma_code(stream, LZMA_RUN);
    *count = status == LZMA_DATA_ERROR && decoder->points != nullptr ? 0 : length - stream->avail_out;
    *finished = status == LZMA_STREAM_END;
    pfs_input_skip(input, size - stream->avail_in);
    return pfs_liblzma_check(status, what, input, error);
}
