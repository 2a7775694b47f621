/* Hadoop's .deflate: zlib streams (RFC 1950). A point with context 0 is the start of a stream. */
#include <inttypes.h>

#include "decode/base/format.h"
#include "decode/deflate/inflate.h"

/* Deflate with the full window. Only the first stream may name a smaller one. */
static const uint8_t usual_start[] = {0x78};

enum {
    HEADER_SIZE = 2,
    TRAILER_SIZE = 4,
    METHOD_MASK = 0x8f,
    METHOD_DEFLATE = 8,
    FLAG_DICTIONARY = 32,
};

static bool
recognises(const uint8_t *head, size_t size)
{
    return size >= HEADER_SIZE && head[0] == usual_start[0] &&
           (head[1] == 0x01 || head[1] == 0x5e || head[1] == 0x9c || head[1] == 0xda);
}

static bool
begin_stream(PfsInflating *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    pfs_decoder_offer_point(&self->decoder, 0);
    if (!pfs_input_need(input, HEADER_SIZE, "zlib header", error))
        return false;
    if ((input->next[0] & METHOD_MASK) != METHOD_DEFLATE || pfs_big_endian(input->next, 2) % 31 != 0)
        return pfs_judge(error, PFS_DAMAGE_FORMAT, "no zlib header at byte %" PRIu64, input->offset);
    if ((input->next[1] & FLAG_DICTIONARY) != 0)
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED,
                         "the zlib stream at byte %" PRIu64 " needs a dictionary", input->offset);
    pfs_input_skip(input, HEADER_SIZE);
    self->in_stream = true;
    pfs_sum_start(&self->decoder.sum, pfs_adler32, 1);
    return pfs_inflater_start(self->inflater, error);
}

static bool
end_stream(PfsInflating *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    if (!pfs_input_need(input, TRAILER_SIZE, "zlib trailer", error))
        return false;
    if (self->verifying && pfs_big_endian(input->next, TRAILER_SIZE) != pfs_sum_finish(&self->decoder.sum))
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "wrong Adler-32 at byte %" PRIu64, input->offset);
    pfs_input_skip(input, TRAILER_SIZE);
    self->in_stream = false;
    return pfs_decoder_next_stream(&self->decoder, "zlib", usual_start, sizeof usual_start, error);
}

static bool
decode(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    PfsInflating *self = (PfsInflating *)decoder;
    bool finished = false;
    if (!self->in_stream)
        return begin_stream(self, error);
    if (!pfs_inflater_step(self->inflater, buffer, length, count, &finished, error))
        return false;
    if (self->verifying)
        pfs_sum_add(&decoder->sum, buffer, *count);
    return !finished || end_stream(self, error);
}

static PfsDecoder *
open_deflate(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode, pfs_inflating_clear};
    PfsInflating *self = (PfsInflating *)pfs_inflating_new(sizeof(PfsInflating), &ops, setup, error);
    if (self != nullptr)
        pfs_inflater_lend_output(self->inflater, &pfs_checksum_adler32);
    return (PfsDecoder *)self;
}

const PfsFormat pfs_format_deflate = {
    .name = "deflate",
    .file_suffixes = PFS_SUFFIXES("deflate"),
    .recognises = recognises,
    .open = open_deflate,
    .scans_from_points = true,
};
