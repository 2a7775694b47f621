/* The methods that liblzma decodes: LZMA, LZMA2, and the filters for programs and samples. */
#include <inttypes.h>
#include <stdlib.h>

#include "decode/codec/liblzma.h"
#include "decode/sevenzip/coder.h"

/* The start of an LZMA2 chunk that is not compressed, and the end of the chunks. */
constexpr int STORED_CHUNK = 1;
constexpr int LAST_CHUNK = 0;
constexpr size_t CHUNK_MAX = 64 << 10;

typedef struct {
    PfsDecoder decoder;
    uint64_t size;
    lzma_filter filters[3];
    lzma_stream stream;
    lzma_allocator allocator;
    bool started;

    /* liblzma runs a filter only behind a compressor, so a filter's input is framed as stored LZMA2 chunks.
     */
    lzma_options_lzma framing;
    uint8_t chunk_header[3];
    size_t chunk_left;
} Lzma;

static bool
start(Lzma *self, GError **error)
{
    self->started = true;
    return pfs_liblzma_check(lzma_raw_decoder(&self->stream, self->filters), "LZMA data",
                             &self->decoder.input, error);
}

static bool
decode_lzma(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    Lzma *self = (Lzma *)decoder;
    g_autoptr(GError) failure = nullptr;
    if (!self->started)
        return start(self, error);
    if (pfs_liblzma_step(&self->stream, decoder, "LZMA data", buffer, length, count, &decoder->ended,
                         &failure))
        return true;
    /* LZMA needs no end marker here, so the library may stumble over what follows the last byte. */
    decoder->ended = self->filters[0].id == LZMA_FILTER_LZMA1 && pfs_is_verdict(failure) &&
                     decoder->output + *count == self->size;
    return decoder->ended || pfs_pass_on(error, &failure);
}

/* Gives the library the rest of the current chunk, or else the header of the next. */
static bool
feed_filter(Lzma *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    lzma_stream *stream = &self->stream;
    if (self->chunk_left > 0) {
        stream->next_in = input->next;
        stream->avail_in = self->chunk_left;
        pfs_input_skip(input, self->chunk_left);
        self->chunk_left = 0;
        return true;
    }
    if (!pfs_input_fill(input, 1, error))
        return false;
    size_t size = self->chunk_left = MIN(input->available, CHUNK_MAX);
    self->chunk_header[0] = size > 0 ? STORED_CHUNK : LAST_CHUNK;
    self->chunk_header[1] = (size - 1) >> 8;
    self->chunk_header[2] = size - 1;
    stream->next_in = self->chunk_header;
    stream->avail_in = size > 0 ? sizeof self->chunk_header : 1;
    return true;
}

static bool
decode_filter(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    Lzma *self = (Lzma *)decoder;
    lzma_stream *stream = &self->stream;
    if (!self->started)
        return start(self, error);
    if (stream->avail_in == 0 && !feed_filter(self, error))
        return false;
    stream->next_out = buffer;
    stream->avail_out = length;
    lzma_ret status = lzma_code(stream, LZMA_RUN);
    *count = length - stream->avail_out;
    decoder->ended = status == LZMA_STREAM_END;
    return pfs_liblzma_check(status, "filtered data", &decoder->input, error);
}

static void
clear(PfsDecoder *decoder)
{
    Lzma *self = (Lzma *)decoder;
    lzma_end(&self->stream);
    free(self->filters[0].options);
}

static Lzma *
lzma_new(const Pfs7zCoderSetup *setup, const PfsDecoderOps *ops, uint64_t filter, GError **error)
{
    g_autoptr(PfsDecoder) decoder = pfs_decoder_new(sizeof(Lzma), ops, &setup->setup);
    Lzma *self = (Lzma *)decoder;
    pfs_liblzma_init(&self->stream, &self->allocator, decoder);
    self->size = setup->coder->size;
    self->filters[0].id = filter;
    self->filters[1].id = self->filters[2].id = LZMA_VLI_UNKNOWN;
    Pfs7zCursor properties = setup->coder->properties;
    lzma_ret status = lzma_properties_decode(self->filters, nullptr, properties.next, properties.left);
    if (status == LZMA_OK)
        return (Lzma *)g_steal_pointer(&decoder);
    if (status == LZMA_MEM_ERROR)
        pfs_set_fault(error, ENOMEM, "decoding 7z data");
    else
        g_set_error(error, PFS_VERDICT, PFS_UNREADABLE_UNSUPPORTED,
                    "liblzma %s lacks 7z method %" PRIX64 " or its settings", lzma_version_string(),
                    setup->coder->method);
    return nullptr;
}

PfsDecoder *
pfs_7z_open_lzma(const Pfs7zCoderSetup *setup, uint64_t filter, GError **error)
{
    static const PfsDecoderOps ops = {decode_lzma, clear};
    g_autoptr(PfsDecoder) decoder = (PfsDecoder *)lzma_new(setup, &ops, filter, error);
    if (decoder == nullptr)
        return nullptr;
    lzma_options_lzma *options = ((Lzma *)decoder)->filters[0].options;
    options->dict_size = MAX(MIN(options->dict_size, setup->coder->size), LZMA_DICT_SIZE_MIN);
    return pfs_decoder_reserve_window(decoder, options->dict_size, error) ? g_steal_pointer(&decoder)
                                                                          : nullptr;
}

PfsDecoder *
pfs_7z_open_filter(const Pfs7zCoderSetup *setup, uint64_t filter, GError **error)
{
    static const PfsDecoderOps ops = {decode_filter, clear};
    Lzma *self = lzma_new(setup, &ops, filter, error);
    if (self == nullptr)
        return nullptr;
    self->framing.dict_size = LZMA_DICT_SIZE_MIN;
    self->filters[1] = (lzma_filter){LZMA_FILTER_LZMA2, &self->framing};
    return &self->decoder;
}
