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

/* BGZF is gzip whose members have the subfield "BC". It ends with an empty member, because a file that was
 * cut between two members would otherwise look whole. */
typedef enum {
    DIALECT_UNKNOWN, /* the decoder has not seen the first header */
    DIALECT_PLAIN,
    DIALECT_BGZF,
} Dialect;

typedef struct {
    PfsInflating base;
    Dialect dialect;
    bool is_piece; /* its input ends before the file does */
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
    bool is_bgzf;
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
has_bgzf_subfield(const uint8_t *extra, size_t size)
{
    static const uint8_t subfield[] = {'B', 'C', 2, 0};
    for (size_t at = 0; at + sizeof subfield <= size; at += 4 + pfs_little_endian(extra + at + 2, 2)) {
        if (memcmp(extra + at, subfield, sizeof subfield) == 0)
            return true;
    }
    return false;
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
    header->is_bgzf = has_bgzf_subfield(header->input->next, size);
    header_skip(header, size);
    return true;
}

static bool
skip_string(Header *header, GError **error)
{
    PfsInput *input = header->input;
    for (const uint8_t *end = nullptr; end == nullptr;) {
        if (!header_need(header, 1, error))
            return false;
        end = memchr(input->next, 0, input->available);
        header_skip(header, end != nullptr ? (size_t)(end - input->next) + 1 : input->available);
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
read_header(PfsInput *input, Dialect *dialect, GError **error)
{
    bool is_first = input->offset == 0;
    Header header = {.input = input};
    if (!pfs_input_expect(input, magic, sizeof magic, "gzip header", error) ||
        !header_need(&header, HEADER_SIZE, error))
        return false;
    unsigned flags = input->next[FLAGS_AT];
    if (input->next[2] != METHOD_DEFLATE || (flags & FLAG_RESERVED) != 0)
        return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid gzip header at byte %" PRIu64, input->offset);
    header.checked = (flags & FLAG_HEADER_CRC) != 0;
    header_skip(&header, HEADER_SIZE);
    if ((flags & FLAG_EXTRA) != 0 && !skip_extra(&header, error))
        return false;
    if (is_first)
        *dialect = header.is_bgzf ? DIALECT_BGZF : DIALECT_PLAIN;
    return ((flags & FLAG_NAME) == 0 || skip_string(&header, error)) &&
           ((flags & FLAG_COMMENT) == 0 || skip_string(&header, error)) &&
           (!header.checked || check_header_crc(&header, error));
}

static uint64_t
find_member(const uint8_t *data, size_t size, size_t from, [[maybe_unused]] uint64_t context)
{
    for (const uint8_t *at = data + from;
         (at = memmem(at, data + size - 1 - at, member_start, sizeof member_start)) != nullptr; at++) {
        if ((at[FLAGS_AT] & FLAG_RESERVED) == 0)
            return (at - data) * 8;
    }
    return 0;
}

static PfsDecoder *open_gzip(const PfsDecoderSetup *setup, GError **error);

static PfsDecoder *
as_piece(PfsDecoder *decoder, Dialect dialect)
{
    Gzip *self = (Gzip *)decoder;
    if (self != nullptr) {
        self->is_piece = true;
        self->dialect = dialect;
    }
    return decoder;
}

static PfsDecoder *
open_piece(const PfsDecoderSetup *setup, GError **error)
{
    return as_piece(open_gzip(setup, error), DIALECT_PLAIN);
}

static PfsDecoder *
open_bgzf_piece(const PfsDecoderSetup *setup, GError **error)
{
    return as_piece(open_gzip(setup, error), DIALECT_BGZF);
}

static bool
take_decoded_members(Gzip *self)
{
    PfsDecoder *decoder = &self->base.decoder;
    PfsSplitter splitter = {
        .min_input = 256 << 10,
        .max_input = 2 << 20,
        .max_output = 8 << 20,
        .find_next = find_member,
        .open = self->dialect == DIALECT_BGZF ? open_bgzf_piece : open_piece,
    };
    return decoder->output > 0 && pfs_parallel_take(decoder, &splitter, decoder->input.offset * 8, 0);
}

static bool
begin_member(Gzip *self, GError **error)
{
    PfsDecoder *decoder = &self->base.decoder;
    pfs_decoder_offer_point(decoder, 0);
    if (take_decoded_members(self)) {
        self->after_piece = true;
        return true;
    }
    self->base.in_stream = true;
    pfs_sum_start(&decoder->sum, pfs_crc32, 0);
    self->member_output = decoder->output;
    return read_header(&decoder->input, &self->dialect, error) &&
           pfs_inflater_start(self->base.inflater, error);
}

/* The last member ends at byte `end`. */
static bool
check_end_marker(Gzip *self, uint64_t end, GError **error)
{
    PfsInput *input = &self->base.decoder.input;
    if (self->dialect == DIALECT_UNKNOWN) {
        pfs_input_seek(input, 0);
        if (!read_header(input, &self->dialect, error))
            return false;
        pfs_input_seek(input, input->source->size);
    }
    if (self->dialect != DIALECT_BGZF)
        return true;
    uint8_t trailer[TRAILER_SIZE];
    if (!pfs_source_read(input->source, trailer, sizeof trailer, end - sizeof trailer, error))
        return false;
    return pfs_all_zeros(trailer, sizeof trailer) ||
           pfs_judge(error, PFS_ODD_NO_END_MARKER,
                     "BGZF data ends at byte %" PRIu64 " without its end marker", end);
}

static bool
next_member(Gzip *self, GError **error)
{
    PfsDecoder *decoder = &self->base.decoder;
    uint64_t end = decoder->input.offset;
    self->base.in_stream = self->after_piece = false;
    if (!pfs_decoder_next_stream(decoder, "gzip", member_start, sizeof member_start, error))
        return false;
    if (!decoder->ended)
        return true;
    if (!self->is_piece) {
        decoder->ended = check_end_marker(self, end, error);
        return decoder->ended;
    }
    /* The owner of a piece would take these zeros for the trailer of an empty member. */
    return self->dialect != DIALECT_BGZF || decoder->input.offset == end ||
           pfs_judge(error, PFS_ODD_TRAILER, "zeros follow byte %" PRIu64, end);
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
    PfsInflating *self = (PfsInflating *)pfs_inflating_new(sizeof(Gzip), &ops, setup, error);
    if (self != nullptr)
        pfs_inflater_lend_output(self->inflater, &pfs_checksum_crc32);
    return (PfsDecoder *)self;
}

static uint64_t
claimed_size(const PfsDecoderSetup *setup)
{
    PfsSource *input = setup->input;
    uint8_t length[4];
    bool found = input->size > sizeof length &&
                 pfs_source_read(input, length, sizeof length, input->size - sizeof length, nullptr);
    return found ? pfs_little_endian(length, sizeof length) : 0;
}

const PfsFormat pfs_format_gzip = {
    .name = "gzip",
    .file_suffixes = PFS_SUFFIXES("gz", "gzip", "bgz"),
    .archive_suffixes = PFS_SUFFIXES("tgz"),
    .recognises = recognises,
    .open = open_gzip,
    .scans_from_points = true,
    .claimed_size = claimed_size,
};
