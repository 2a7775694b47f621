/* lzip. Each member starts at a point, and a file of many, as plzip writes it, is scanned in parallel. */
#include <inttypes.h>

#include "decode/base/format.h"
#include "decode/base/parallel.h"
#include "decode/codec/liblzma.h"
#include "decode/deflate/inflate.h"

static const uint8_t magic[] = {'L', 'Z', 'I', 'P'};

enum {
    VERSION_AT = 4,
    DICTIONARY_AT = 5,
    HEADER_SIZE = 6,
    LEAST_POWER = 12,
    GREATEST_POWER = 29,
};

/* The trailer of version 0 ends before the member's size. */
enum {
    DATA_SIZE_AT = 4,
    MEMBER_SIZE_AT = 12,
    TRAILER_SIZE = 20,
};

/* plzip gives each member twice as much data as its dictionary holds, and no less than this. */
constexpr size_t LEAST_PLZIP_MEMBER = 1 << 20;

typedef struct {
    PfsDecoder decoder;
    enum {
        AT_MEMBER,
        IN_MEMBER,
        AFTER_MEMBER
    } state;
    unsigned version;
    uint64_t member_offset;
    uint64_t member_output;
    uint32_t crc;
    lzma_stream stream;
    lzma_allocator allocator;
} Lzip;

static bool
recognises(const uint8_t *head, size_t size)
{
    return pfs_starts_with(head, size, magic, sizeof magic) && size > VERSION_AT && head[VERSION_AT] < ' ';
}

static uint64_t
find_member(const uint8_t *data, size_t size, size_t from, [[maybe_unused]] uint64_t context)
{
    const uint8_t *found = memmem(data + from, size - from, "LZIP\1", VERSION_AT + 1);
    return found != nullptr ? (found - data) * 8 : 0;
}

static PfsDecoder *open_lzip(const PfsDecoderSetup *setup, GError **error);

/* Expects later members to be no larger than plzip makes them. */
static bool
take_decoded_members(PfsDecoder *decoder, size_t dictionary)
{
    size_t data_size = MAX(2 * dictionary, LEAST_PLZIP_MEMBER);
    PfsSplitter splitter = {.min_input = HEADER_SIZE + TRAILER_SIZE,
                            .max_input = data_size / 2,
                            .max_output = data_size + 1,
                            .max_window = dictionary,
                            .find_next = find_member,
                            .open = open_lzip};
    return pfs_parallel_take(decoder, &splitter, decoder->input.offset * 8, 0);
}

static bool
begin_member(Lzip *self, GError **error)
{
    PfsDecoder *decoder = &self->decoder;
    PfsInput *input = &decoder->input;
    pfs_decoder_offer_point(decoder, 0);
    if (!pfs_input_expect(input, magic, sizeof magic, "lzip header", error) ||
        !pfs_input_need(input, HEADER_SIZE, "lzip header", error))
        return false;
    self->version = input->next[VERSION_AT];
    if (self->version > 1)
        return pfs_judge(error, PFS_UNREADABLE_UNSUPPORTED,
                         "the lzip member at byte %" PRIu64 " has version %u", input->offset, self->version);
    /* The dictionary's size is a power of two, less some sixteenths of it. */
    unsigned power = input->next[DICTIONARY_AT] & 0x1f;
    if (power < LEAST_POWER || power > GREATEST_POWER)
        return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid lzip header at byte %" PRIu64, input->offset);
    lzma_options_lzma options = {.dict_size = (16U - (input->next[DICTIONARY_AT] >> 5)) << (power - 4),
                                 .lc = LZMA_LC_DEFAULT,
                                 .lp = LZMA_LP_DEFAULT,
                                 .pb = LZMA_PB_DEFAULT};
    self->state = take_decoded_members(decoder, options.dict_size) ? AFTER_MEMBER : IN_MEMBER;
    if (self->state == AFTER_MEMBER)
        return true;

    self->member_offset = input->offset;
    self->member_output = decoder->output;
    self->crc = 0;
    pfs_input_skip(input, HEADER_SIZE);
    lzma_filter filters[] = {{LZMA_FILTER_LZMA1, &options}, {LZMA_VLI_UNKNOWN, nullptr}};
    return pfs_decoder_reserve_window(decoder, options.dict_size, error) &&
           pfs_liblzma_check(lzma_raw_decoder(&self->stream, filters), "lzip header", input, error);
}

static bool
end_member(Lzip *self, uint64_t output, GError **error)
{
    PfsInput *input = &self->decoder.input;
    size_t size = self->version > 0 ? TRAILER_SIZE : MEMBER_SIZE_AT;
    if (!pfs_input_need(input, size, "lzip trailer", error))
        return false;
    const uint8_t *trailer = input->next;
    if (pfs_little_endian(trailer, 4) != self->crc)
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "wrong lzip CRC at byte %" PRIu64, input->offset);
    if (pfs_little_endian(trailer + DATA_SIZE_AT, 8) != output - self->member_output ||
        (self->version > 0 &&
         pfs_little_endian(trailer + MEMBER_SIZE_AT, 8) != input->offset + size - self->member_offset))
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "wrong lzip length after byte %" PRIu64, input->offset);
    pfs_input_skip(input, size);
    self->state = AFTER_MEMBER;
    return true;
}

static bool
decode(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    Lzip *self = (Lzip *)decoder;
    bool finished;
    if (self->state == AT_MEMBER)
        return begin_member(self, error);
    if (self->state == AFTER_MEMBER) {
        self->state = AT_MEMBER;
        return pfs_decoder_next_stream(decoder, "lzip", magic, sizeof magic, error);
    }
    if (!pfs_liblzma_step(&self->stream, decoder, "lzip data", buffer, length, count, &finished, error))
        return false;
    self->crc = pfs_crc32(self->crc, buffer, *count);
    return !finished || end_member(self, decoder->output + *count, error);
}

static void
clear(PfsDecoder *decoder)
{
    lzma_end(&((Lzip *)decoder)->stream);
}

static PfsDecoder *
open_lzip(const PfsDecoderSetup *setup, [[maybe_unused]] GError **error)
{
    static const PfsDecoderOps ops = {decode, clear};
    Lzip *self = pfs_decoder_new(sizeof(Lzip), &ops, setup);
    pfs_liblzma_init(&self->stream, &self->allocator, &self->decoder);
    return &self->decoder;
}

const PfsFormat pfs_format_lzip = {
    .name = "lzip",
    .file_suffixes = PFS_SUFFIXES("lz"),
    .recognises = recognises,
    .open = open_lzip,
    .slow = true,
};
