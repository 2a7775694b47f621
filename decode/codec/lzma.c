/* The .lzma format that preceded xz. It has neither a checksum nor seek points. */
#include <inttypes.h>

#include "decode/base/format.h"
#include "decode/codec/liblzma.h"

/* There is no magic number, but nearly every writer begins with these settings. */
static const uint8_t usual_start[] = {0x5d, 0, 0};

#define HEADER_SIZE 13

typedef struct {
    PfsDecoder decoder;
    lzma_stream stream;
    lzma_allocator allocator;
    bool in_stream;
} Lzma;

static bool
recognises(const uint8_t *head, size_t size)
{
    return pfs_starts_with(head, size, usual_start, sizeof usual_start);
}

/* Writers round a dictionary up to 2^n or 3 * 2^n bytes. This keeps text and zeros from passing. */
static bool
is_plausible(uint64_t dictionary)
{
    uint64_t power = dictionary % 3 == 0 ? dictionary / 3 : dictionary;
    return power != 0 && (power & (power - 1)) == 0;
}

static bool
begin_stream(Lzma *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    if (!pfs_input_need(input, HEADER_SIZE, "lzma header", error))
        return false;
    uint64_t dictionary = pfs_little_endian(input->next + 1, 4);
    if (!recognises(input->next, HEADER_SIZE) && !is_plausible(dictionary))
        return pfs_judge(error, PFS_DAMAGE_FORMAT, "no lzma header at byte %" PRIu64, input->offset);
    self->in_stream = true;
    return pfs_decoder_reserve_window(&self->decoder, dictionary, error) &&
           pfs_liblzma_check(lzma_alone_decoder(&self->stream, UINT64_MAX), "lzma header", input, error);
}

static bool
decode(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    Lzma *self = (Lzma *)decoder;
    bool finished;
    if (!self->in_stream)
        return begin_stream(self, error);
    if (!pfs_liblzma_step(&self->stream, decoder, "lzma data", buffer, length, count, &finished, error))
        return false;
    self->in_stream = !finished;
    return !finished || pfs_decoder_next_stream(decoder, "lzma", usual_start, sizeof usual_start, error);
}

static void
clear(PfsDecoder *decoder)
{
    lzma_end(&((Lzma *)decoder)->stream);
}

static PfsDecoder *
open_lzma(const PfsDecoderSetup *setup, G_GNUC_UNUSED GError **error)
{
    static const PfsDecoderOps ops = {decode, clear};
    Lzma *self = pfs_decoder_new(sizeof(Lzma), &ops, setup);
    pfs_liblzma_init(&self->stream, &self->allocator, &self->decoder);
    return &self->decoder;
}

const PfsFormat pfs_format_lzma = {
    .name = "lzma",
    .file_suffixes = PFS_SUFFIXES("lzma"),
    .recognises = recognises,
    .open = open_lzma,
    .slow = true,
};
