/* Gzip framing (RFC 1952) around the inflater. A point with context 0 is the start of a member. */
#include <inttypes.h>
#include <string.h>

#include "decode/base/format.h"
#include "decode/base/parallel.h"
#include "decode/deflate/inflate.h"

static const uint8_t magic[] = {0x1f, 0x8b};
/* With the method, which is always deflate. */
static const uint8_t member_start[] = {0x1f, 0x8b, 8};

enum {
    HEADER_SIZE = 10,
    FLAGS_AT = 3,
    TRAILER_SIZE = 8,
    METHOD_DEFLATE = 8,
};

enum {
    FLAG_HEADER_CRC = 2,
    FLAG_EXTRA = 4,
    FLAG_NAME = 8,
    FLAG_COMMENT = 16,
    FLAG_RESERVED = 224,
};

typedef struct {
    PfsInflating base;
    bool after_piece;
    uint64_t member_output; /* where the member's data starts */
} Gzip;

static bool
recognises(const uint8_t *head, size_t size)
{
    return pfs_starts_with(head, size, magic, sizeof magic);
}

/* Reads a header, keeping the CRC that its last field may ask for. */
typedef struct {
    PfsInput *input;
    bool checked;
    uint32_t crc;
} Header;

static bool
header_need(Header *header, size_t size, GError **error)
{
    return pfs_input_need(header->input, size, "gzip header", error);
}

static void
header_skip(Header *header, size_t size)
{
    if (header->checked)
        header->crc = pfs_crc32(header->crc, header->input->next, size);
    pfs_input_skip(header->input, size);
}

static bool
skip_extra(Header *header, GError **error)
{
    if (!header_need(header, 2, error))
        return false;
    size_t size = pfs_little_endian(header->input->next, 2);
    header_skip(header, 2);
    if (!header_need(header, size, error))
        return false;
    header_skip(header, size);
    return true;
}

static bool
skip_string(Header *header, GError **error)
{
    PfsInput *input = header->input;
    for (const uint8_t *end = NULL; end == NULL;) {
        if (!header_need(header, 1, error))
            return false;
        end = memchr(input->next, 0, input->available);
        header_skip(header, end != NULL ? (size_t)(end - input->next) + 1 : input->available);
    }
    return true;
}

static bool
check_header_crc(Header *header, GError **error)
{
    PfsInput *input = header->input;
    if (!header_need(header, 2, error))
        return false;
    if (pfs_little_endian(input->next, 2) != (header->crc & 0xffff))
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "wrong gzip header CRC at byte %" PRIu64, input->offset);
    pfs_input_skip(input, 2);
    return true;
}

static bool
read_header(PfsInput *input, GError **error)
{
    Header header = {.input = input};
    if (!pfs_input_expect(input, magic, sizeof magic, "gzip header", error) ||
        !header_need(&header, HEADER_SIZE, error))
        return false;
    unsigned flags = input->next[FLAGS_AT];
    if (input->next[2] != METHOD_DEFLATE || (flags & FLAG_RESERVED) != 0)
        return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid gzip header at byte %" PRIu64, input->offset);
    header.checked = (flags & FLAG_HEADER_CRC) != 0;
    header_skip(&header, HEADER_SIZE);
    return ((flags & FLAG_EXTRA) == 0 || skip_extra(&header, error)) &&
           ((flags & FLAG_NAME) == 0 || skip_string(&header, error)) &&
           ((flags & FLAG_COMMENT) == 0 || skip_string(&header, error)) &&
           (!header.checked || check_header_crc(&header, error));
}

static uint64_t
find_member(const uint8_t *data, size_t size, size_t from, G_GNUC_UNUSED uint64_t context)
{

    for (const uint8_t *at = data + from;
         (at = memmem(at, data + size - 1 - at, member_start, sizeof member_start)) != NULL; at++) {
        if ((at[FLAGS_AT] & FLAG_RESERVED) == 0)
            return (at - data) * 8;
    }
    return 0;
}

static PfsDecoder *open_gzip(const PfsDecoderSetup *setup, GError **error);

static const PfsSplitter splitter = {
    .min_input = 256 << 10,
    .max_input = 2 << 20,
    .max_output = 8 << 20,
    .find_next = find_member,
    .open = open_gzip,
};

static bool
begin_member(Gzip *self, GError **error)
{
    PfsDecoder *decoder = &self->base.decoder;
    pfs_decoder_offer_point(decoder, 0);
    if (decoder->output > 0 && pfs_parallel_take(decoder, &splitter, decoder->input.offset * 8, 0)) {
        self->after_piece = true;
        return true;
    }
    self->base.in_stream = true;
    pfs_sum_start(&decoder->sum, pfs_crc32, 0);
    self->member_output = decoder->output;
    return read_header(&decoder->input, error) && pfs_inflater_start(self->base.inflater, error);
}

static bool
next_member(Gzip *self, GError **error)
{
    self->base.in_stream = self->after_piece = false;
    return pfs_decoder_next_stream(&self->base.decoder, "gzip", member_start, sizeof member_start, error);
}

static bool
end_member(Gzip *self, uint64_t output, GError **error)
{
    PfsInput *input = &self->base.decoder.input;
    bool verifying = self->base.verifying;
    if (!pfs_input_need(input, TRAILER_SIZE, "gzip trailer", error))
        return false;
    if (verifying && pfs_little_endian(input->next, 4) != pfs_sum_finish(&self->base.decoder.sum))
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "wrong gzip CRC at byte %" PRIu64, input->offset);
    if (verifying && pfs_little_endian(input->next + 4, 4) != (uint32_t)(output - self->member_output))
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "wrong gzip length at byte %" PRIu64, input->offset + 4);
    pfs_input_skip(input, TRAILER_SIZE);
    return next_member(self, error);
}

static bool
decode(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    Gzip *self = (Gzip *)decoder;
    bool finished = false;
    if (!self->base.in_stream)
        return (self->after_piece ? next_member : begin_member)(self, error);
    if (!pfs_inflater_step(self->base.inflater, buffer, length, count, &finished, error))
        return false;
    if (self->base.verifying)
        pfs_sum_add(&decoder->sum, buffer, *count);
    return !finished || end_member(self, decoder->output + *count, error);
}

static PfsDecoder *
open_gzip(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode, pfs_inflating_clear};
    return pfs_inflating_new(sizeof(Gzip), &ops, setup, error);
}

const PfsFormat pfs_format_gzip = {
    .name = "gzip",
    .file_suffixes = PFS_SUFFIXES("gz", "gzip", "bgz"),
    .archive_suffixes = PFS_SUFFIXES("tgz"),
    .recognises = recognises,
    .open = open_gzip,
};
