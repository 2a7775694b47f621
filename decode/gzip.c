/* Gzip framing (RFC 1952) around the inflater. A point with context 0 is the start of a member. */
#include <inttypes.h>
#include <string.h>

#include "decode/format.h"
#include "decode/inflate.h"

static const uint8_t magic[] = {0x1f, 0x8b};

enum {
    HEADER_SIZE = 10,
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
    PfsDecoder decoder;
    PfsInflater *inflater;
    bool in_member;
    bool verifying;
    uint32_t crc;
    uint64_t member_output; /* where the member's data starts */
} Gzip;

static bool
recognises(const uint8_t *head, size_t size)
{
    return size >= sizeof magic && memcmp(head, magic, sizeof magic) == 0;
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
        return pfs_damage(error, PFS_DAMAGE_CHECKSUM, "wrong gzip header CRC at byte %" PRIu64,
                          input->offset);
    pfs_input_skip(input, 2);
    return true;
}

static bool
read_header(PfsInput *input, GError **error)
{
    Header header = {.input = input};
    if (!pfs_input_fill(input, HEADER_SIZE, error))
        return false;
    if (memcmp(input->next, magic, MIN(sizeof magic, input->available)) != 0)
        return pfs_damage(error, PFS_DAMAGE_FORMAT, "no gzip header at byte %" PRIu64, input->offset);
    if (!header_need(&header, HEADER_SIZE, error))
        return false;
    unsigned flags = input->next[3];
    if (input->next[2] != METHOD_DEFLATE || (flags & FLAG_RESERVED) != 0)
        return pfs_damage(error, PFS_DAMAGE_FORMAT, "invalid gzip header at byte %" PRIu64, input->offset);
    header.checked = (flags & FLAG_HEADER_CRC) != 0;
    header_skip(&header, HEADER_SIZE);
    return ((flags & FLAG_EXTRA) == 0 || skip_extra(&header, error)) &&
           ((flags & FLAG_NAME) == 0 || skip_string(&header, error)) &&
           ((flags & FLAG_COMMENT) == 0 || skip_string(&header, error)) &&
           (!header.checked || check_header_crc(&header, error));
}

static bool
begin_member(Gzip *self, GError **error)
{
    PfsDecoder *decoder = &self->decoder;
    pfs_points_offer(decoder->points,
                     &(PfsSeekPoint){.output = decoder->output, .input_bit = decoder->input.offset * 8});
    self->in_member = true;
    self->crc = 0;
    self->member_output = decoder->output;
    return read_header(&decoder->input, error) && pfs_inflater_start(self->inflater, error);
}

static bool
end_member(Gzip *self, uint64_t output, GError **error)
{
    PfsInput *input = &self->decoder.input;
    if (!pfs_input_need(input, TRAILER_SIZE, "gzip trailer", error))
        return false;
    if (self->verifying && pfs_little_endian(input->next, 4) != self->crc)
        return pfs_damage(error, PFS_DAMAGE_CHECKSUM, "wrong gzip CRC at byte %" PRIu64, input->offset);
    if (self->verifying && pfs_little_endian(input->next + 4, 4) != (uint32_t)(output - self->member_output))
        return pfs_damage(error, PFS_DAMAGE_CHECKSUM, "wrong gzip length at byte %" PRIu64,
                          input->offset + 4);
    pfs_input_skip(input, TRAILER_SIZE);
    self->in_member = false;
    return pfs_decoder_next_stream(&self->decoder, "gzip", magic, sizeof magic, error);
}

static bool
decode(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    Gzip *self = (Gzip *)decoder;
    bool finished = false;
    if (!self->in_member && !begin_member(self, error))
        return false;
    if (!pfs_inflater_step(self->inflater, buffer, length, count, &finished, error))
        return false;
    if (self->verifying)
        self->crc = pfs_crc32(self->crc, buffer, *count);
    return !finished || end_member(self, decoder->output + *count, error);
}

static void
clear(PfsDecoder *decoder)
{
    pfs_inflater_free(((Gzip *)decoder)->inflater);
}

static PfsDecoder *
open_gzip(const PfsDecoderSetup *setup, GError **error)
{
    static const PfsDecoderOps ops = {decode, clear};
    g_autoptr(PfsDecoder) decoder = pfs_decoder_new(sizeof(Gzip), &ops, setup);
    Gzip *self = (Gzip *)decoder;
    self->inflater = pfs_inflater_new(decoder);
    self->verifying = setup->from == NULL;
    self->in_member = setup->from != NULL && setup->from->context != 0;
    if (self->in_member && !pfs_inflater_resume(self->inflater, setup->from, error))
        return NULL;
    return g_steal_pointer(&decoder);
}

const PfsFormat pfs_format_gzip = {
    .name = "gzip",
    .file_suffixes = PFS_SUFFIXES("gz", "bgz"),
    .archive_suffixes = PFS_SUFFIXES("tgz"),
    .recognises = recognises,
    .open = open_gzip,
};
