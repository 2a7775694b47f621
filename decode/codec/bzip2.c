/* Bzip2, block by block. Blocks start at any bit, and libbz2 reads only whole streams, so each block is
 * shifted to a byte boundary and given to it behind a stream header. Each starts at a point. */
#include <bzlib.h>
#include <inttypes.h>

#include "decode/base/format.h"
#include "decode/base/parallel.h"

static const uint8_t magic[] = {'B', 'Z', 'h'};

/* A mark of 48 bits and a CRC of 32 begin each block and end each stream. */
constexpr uint64_t BLOCK_MARK = UINT64_C(0x314159265359);
constexpr uint64_t END_MARK = UINT64_C(0x177245385090);
constexpr int MARK_BITS = 48;
constexpr int CRC_BITS = 32;

/* The library needs four bytes for each of a block's 900,000. */
constexpr int WINDOW = 4 << 20;

typedef struct {
    PfsDecoder decoder;
    enum {
        AT_STREAM,
        AT_MARK, /* it starts in the input's next two bytes */
        IN_BLOCK
    } state;
    bool one_block;
    bool verifying;
    uint32_t combined_crc;
    bz_stream stream;
} Bzip2;

static bool
recognises(const uint8_t *head, size_t size)
{
    return pfs_starts_with(head, size, magic, sizeof magic);
}

static uint64_t
bits_at(const uint8_t *data, size_t bit, unsigned count)
{
    unsigned width = (bit % 8 + count + 7) / 8;
    uint64_t value = pfs_big_endian(data + bit / 8, width) >> (width * 8 - bit % 8 - count);
    return value & ((UINT64_C(1) << count) - 1);
}

static uint64_t
find_block(const uint8_t *data, size_t size, size_t from, [[maybe_unused]] uint64_t context)
{
    /* The second byte that a mark touches tells at which bit of the first it would start. */
    uint8_t shift_plus_one[256] = {};
    for (unsigned shift = 0; shift < 8; shift++)
        shift_plus_one[BLOCK_MARK >> (MARK_BITS - 16 + shift) & 0xff] = shift + 1;
    for (size_t at = from; at + 7 <= size; at++) {
        unsigned found = shift_plus_one[data[at + 1]];
        if (found > 0 && bits_at(data + at, found - 1, MARK_BITS) == BLOCK_MARK)
            return at * 8 + found - 1;
    }
    return 0;
}

static PfsDecoder *open_block(const PfsDecoderSetup *setup, GError **error);

static const PfsSplitter splitter = {
    .min_input = (MARK_BITS + CRC_BITS) / 8,
    .max_input = 1 << 20,
    .max_output = 6 << 20,
    .max_window = WINDOW,
    .slack = 4,
    .find_next = find_block,
    .open = open_block,
};

static bool
invalid(const PfsInput *input, GError **error)
{
    return pfs_judge(error, PFS_DAMAGE_FORMAT, "invalid bzip2 data near byte %" PRIu64, input->offset);
}

static bool
wrong_crc(const PfsInput *input, GError **error)
{
    return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "wrong bzip2 CRC before byte %" PRIu64, input->offset);
}

static bool
begin_stream(Bzip2 *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    if (!pfs_input_expect(input, magic, sizeof magic, "bzip2 header", error) ||
        !pfs_input_pass(input, sizeof magic + 1, "bzip2 header", error))
        return false;
    self->state = AT_MARK;
    self->verifying = true;
    self->combined_crc = 0;
    return true;
}

/* With no room for output, the library stops taking input at the end of the block. */
static int
give(bz_stream *stream, const void *data, size_t size)
{
    stream->next_in = (char *)data;
    stream->avail_in = size;
    stream->avail_out = 0;
    return BZ2_bzDecompress(stream);
}

static void *
allocate(void *decoder, int count, int size)
{
    return pfs_decoder_allocate(decoder, (size_t)count * size);
}

/* Has the library read the whole block, which starts `shift` bits into the input. */
static bool
load_block(Bzip2 *self, unsigned shift, GError **error)
{
    PfsInput *input = &self->decoder.input;
    bz_stream *stream = &self->stream;
    if (!pfs_decoder_reserve_window(&self->decoder, WINDOW, error))
        return false;
    BZ2_bzDecompressEnd(stream);
    int status = BZ2_bzDecompressInit(stream, 0, false);
    if (status == BZ_OK)
        status = give(stream, "BZh9", 4);
    while (status == BZ_OK && stream->avail_in == 0) {
        uint8_t shifted[4096];
        if (!pfs_input_need(input, 2, "bzip2 data", error))
            return false;
        size_t size = MIN(sizeof shifted, input->available - 1);
        for (size_t i = 0; i < size; i++)
            shifted[i] = (input->next[i] << 8 | input->next[i + 1]) >> (8 - shift);
        status = give(stream, shifted, size);
        pfs_input_skip(input, size - stream->avail_in);
    }
    if (status != BZ_OK)
        return status == BZ_MEM_ERROR ? pfs_fault(error, ENOMEM, "decoding bzip2") : invalid(input, error);
    stream->avail_in = 0;
    pfs_input_seek(input, input->offset - 1); /* the library may have left bits of its last byte unused */
    self->state = IN_BLOCK;
    return true;
}

static bool
read_mark(Bzip2 *self, GError **error)
{
    PfsDecoder *decoder = &self->decoder;
    PfsInput *input = &decoder->input;
    uint64_t mark;
    unsigned shift = 0;
    for (;; shift++) {
        if (shift == 16)
            return invalid(input, error);
        if (!pfs_input_need(input, (shift + MARK_BITS + CRC_BITS + 7) / 8, "bzip2 data", error))
            return false;
        mark = bits_at(input->next, shift, MARK_BITS);
        if (mark == BLOCK_MARK || mark == END_MARK)
            break;
    }
    uint32_t crc = bits_at(input->next, shift + MARK_BITS, CRC_BITS);
    if (mark == END_MARK) {
        pfs_input_skip(input, (shift + MARK_BITS + CRC_BITS + 7) / 8);
        self->state = AT_STREAM;
        if (self->verifying && crc != self->combined_crc)
            return wrong_crc(input, error);
        return pfs_decoder_next_stream(decoder, "bzip2", magic, sizeof magic, error);
    }

    self->combined_crc = (self->combined_crc << 1 | self->combined_crc >> 31) ^ crc;
    uint64_t bit = input->offset * 8 + shift;
    pfs_input_seek(input, bit / 8);
    pfs_decoder_offer_point(decoder, 0);
    return pfs_parallel_take(decoder, &splitter, bit, 0) || load_block(self, bit % 8, error);
}

static bool
decode(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    Bzip2 *self = (Bzip2 *)decoder;
    bz_stream *stream = &self->stream;
    if (self->state != IN_BLOCK)
        return (self->state == AT_STREAM ? begin_stream : read_mark)(self, error);
    stream->next_out = (char *)buffer;
    stream->avail_out = MIN(length, G_MAXINT32);
    int status = BZ2_bzDecompress(stream);
    *count = (uint8_t *)stream->next_out - buffer;
    if (status != BZ_OK)
        return wrong_crc(&decoder->input, error);
    if (stream->avail_out > 0) {
        self->state = AT_MARK;
        decoder->ended = self->one_block;
    }
    return true;
}

static void
clear(PfsDecoder *decoder)
{
    BZ2_bzDecompressEnd(&((Bzip2 *)decoder)->stream);
}

static PfsDecoder *
open_bzip2(const PfsDecoderSetup *setup, [[maybe_unused]] GError **error)
{
    static const PfsDecoderOps ops = {decode, clear};
    Bzip2 *self = pfs_decoder_new(sizeof(Bzip2), &ops, setup);
    self->stream = (bz_stream){.bzalloc = allocate, .opaque = self};
    self->state = setup->from != nullptr ? AT_MARK : AT_STREAM;
    return &self->decoder;
}

static PfsDecoder *
open_block(const PfsDecoderSetup *setup, GError **error)
{
    PfsDecoder *decoder = open_bzip2(setup, error);
    ((Bzip2 *)decoder)->one_block = true;
    return decoder;
}

const PfsFormat pfs_format_bzip2 = {
    .name = "bzip2",
    .file_suffixes = PFS_SUFFIXES("bz2"),
    .archive_suffixes = PFS_SUFFIXES("tbz", "tbz2"),
    .recognises = recognises,
    .open = open_bzip2,
    .slow = true,
};
