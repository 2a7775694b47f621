#include "decode/codec/hadoop.h"

#include <inttypes.h>

#include "decode/base/trailer.h"

constexpr int LENGTH_SIZE = 4;
constexpr int FOREIGN_MAGIC_SIZE = 7;

/* A chunk is as large as the writer's buffer, which is 256 KiB unless it was configured otherwise. */
constexpr uint64_t CHUNK_MAX = 64 << 20;

typedef struct {
    PfsDecoder decoder;
    const PfsHadoopCodec *codec;
    uint32_t lacking;
    bool after_empty_block;
    PfsBuffer packed;
    PfsBuffer plain;
} Hadoop;

static bool
invalid(const Hadoop *self, uint64_t offset, GError **error)
{
    return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid Hadoop %s at byte %" PRIu64, self->codec->what,
                     offset);
}

static bool
read_length(Hadoop *self, uint64_t limit, uint32_t *length, GError **error)
{
    PfsInput *input = &self->decoder.input;
    if (!pfs_input_need(input, LENGTH_SIZE, self->codec->what, error))
        return false;
    *length = pfs_big_endian(input->next, LENGTH_SIZE);
    if (*length > limit)
        return invalid(self, input->offset, error);
    pfs_input_skip(input, LENGTH_SIZE);
    return true;
}

/* Whether the few bytes left are padding or a stray newline, and not the start of a block. */
static bool
no_block_remains(const Hadoop *self)
{
    const PfsInput *input = &self->decoder.input;
    if (input->offset == 0 || input->available >= 2 * LENGTH_SIZE)
        return false;
    return input->available == 0 || input->next[0] != 0 ||
           (self->after_empty_block && pfs_all_zeros(input->next, input->available));
}

static bool
begin_block(Hadoop *self, GError **error)
{
    PfsDecoder *decoder = &self->decoder;
    PfsInput *input = &decoder->input;
    if (!pfs_input_fill(input, 2 * LENGTH_SIZE, error))
        return false;
    if (no_block_remains(self)) {
        /* An empty file is one empty block. More zeros than that are a file that was never written. */
        if (decoder->output == 0 && input->source->size != LENGTH_SIZE)
            return invalid(self, 0, error);
        if (!pfs_all_zeros(input->next, input->available))
            return pfs_trailer_judge(input, input->offset, self->codec->what, nullptr, 0, error);
        decoder->ended = true;
        return true;
    }
    if (!read_length(self, INT32_MAX, &self->lacking, error))
        return false;
    self->after_empty_block = self->lacking == 0;
    /* Spark takes an empty block for the end of the file. */
    decoder->padded |= self->after_empty_block;
    return true;
}

static bool
read_chunk(Hadoop *self, GError **error)
{
    PfsDecoder *decoder = &self->decoder;
    uint64_t start = decoder->input.offset;
    uint32_t size;
    pfs_decoder_offer_point(decoder, self->lacking);
    if (!read_length(self, CHUNK_MAX, &size, error) ||
        !pfs_input_read(&decoder->input, &self->packed, size, self->codec->what, error))
        return false;
    size_t plain_size = MIN(self->codec->bound(self->packed.data, size), MIN(self->lacking, CHUNK_MAX));
    if (!pfs_decoder_reserve_window(decoder, size + plain_size, error) ||
        !pfs_buffer_reserve(&self->plain, plain_size, error))
        return false;
    if (!self->codec->unpack(self->packed.data, size, self->plain.data, &plain_size))
        return invalid(self, start, error);
    self->lacking -= plain_size;
    decoder->pending = (PfsPending){self->plain.data, plain_size};
    return true;
}

static bool
decode(PfsDecoder *decoder, [[maybe_unused]] uint8_t *buffer, [[maybe_unused]] size_t length,
       [[maybe_unused]] size_t *count, GError **error)
{
    Hadoop *self = (Hadoop *)decoder;
    return (self->lacking == 0 ? begin_block : read_chunk)(self, error);
}

static void
clear(PfsDecoder *decoder)
{
    g_free(((Hadoop *)decoder)->packed.data);
    g_free(((Hadoop *)decoder)->plain.data);
}

/* Other framings go by the same suffixes, and must not pass for damage. */
static bool
refuse_other_framings(PfsInput *input, GError **error)
{
    static const struct {
        char magic[FOREIGN_MAGIC_SIZE + 1];
        const char *name;
    } framings[] = {
        {"\xff\x06\0\0sNa", "Google's snappy"},
        {"\x82SNAPPY", "snappy-java's"},
        {"LZ4Bloc", "lz4-java's"},
        {"mozLz40", "Mozilla's lz4"},
    };
    if (!pfs_input_fill(input, FOREIGN_MAGIC_SIZE, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(framings); i++) {
        if (pfs_starts_with(input->next, input->available, framings[i].magic, FOREIGN_MAGIC_SIZE))
            return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED, "%s framing cannot be read",
                             framings[i].name);
    }
    return true;
}

PfsDecoder *
pfs_hadoop_open(const PfsHadoopCodec *codec, const PfsDecoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode, clear};
    g_autoptr(PfsDecoder) decoder = pfs_decoder_new(sizeof(Hadoop), &ops, setup);
    Hadoop *self = (Hadoop *)decoder;
    self->codec = codec;
    self->lacking = setup->from != nullptr ? setup->from->context : 0;
    return setup->from != nullptr || refuse_other_framings(&decoder->input, error) ? g_steal_pointer(&decoder)
                                                                                   : nullptr;
}
