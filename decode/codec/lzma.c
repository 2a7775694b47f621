/* The .lzma format that preceded xz. It has neither a checksum nor seek points. */
#include <inttypes.h>

#include "decode/base/format.h"
#include "decode/codec/liblzma.h"

/* There is no magic number, but nearly every writer begins with these settings. */
static const uint8_t usual_start[] = {0x5d, 0, 0};

enum {
    DICTIONARY_AT = 1,
    SIZE_AT = 5,
    HEADER_SIZE = 13,
    /* The first byte is (position bits * 5 + literal position bits) * 9 + literal context bits. */
    SETTINGS_COUNT = 5 * 5 * 9,
};

constexpr uint64_t LARGEST_SIZE = (uint64_t)1 << 48;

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

/* A dictionary may have any size. What keeps text and noise from passing is the size of the content, and the
 * zero with which the data begins. */
static bool
is_header(const PfsInput *input)
{
    const uint8_t *head = input->next;
    if (input->available <= HEADER_SIZE)
        return false;
    uint64_t size = pfs_little_endian(head + SIZE_AT, 8);
    return head[0] < SETTINGS_COUNT && !pfs_all_zeros(head, SIZE_AT) &&
           (size == UINT64_MAX || size < LARGEST_SIZE) && head[HEADER_SIZE] == 0;
}

static bool
begin_stream(Lzma *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    if (!pfs_input_need(input, HEADER_SIZE + 1, "lzma header", error))
        return false;
    if (!is_header(input))
        return pfs_judge(error, PFS_DAMAGE_FORMAT, "no lzma header at byte %" PRIu64, input->offset);
    if (input->next[0] % 9 + input->next[0] / 9 % 5 > LZMA_LCLP_MAX)
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED,
                         "lzma data with more than %d bits of literal context cannot be read", LZMA_LCLP_MAX);
    self->in_stream = true;
    return pfs_decoder_reserve_window(&self->decoder, pfs_little_endian(input->next + DICTIONARY_AT, 4),
                                      error) &&
           pfs_liblzma_check(lzma_alone_decoder(&self->stream, UINT64_MAX), "lzma header", input, error);
}

/* A further stream may have a small or uneven dictionary, and so lack the zeros of the usual start. */
static bool
next_stream(PfsDecoder *decoder, GError **error)
{
    PfsInput *input = &decoder->input;
    return pfs_input_fill(input, HEADER_SIZE + 1, error) &&
           ((is_header(input) && input->next[0] == usual_start[0]) ||
            pfs_decoder_next_stream(decoder, "lzma", usual_start, sizeof usual_start, error));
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
    return !finished || next_stream(decoder, error);
}

static void
clear(PfsDecoder *decoder)
{
    lzma_end(&((Lzma *)decoder)->stream);
}

static PfsDecoder *
open_lzma(const PfsDecoderSetup *setup, [[maybe_unused]] GError **error)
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
