/* The xz container, walked block by block. Each block starts at a point, whose context is the stream's
 * kind of check. Blocks whose headers give their sizes, as `xz -T` writes them, are scanned in parallel. */
#include <inttypes.h>
#include <stdlib.h>

#include "decode/base/format.h"
#include "decode/base/parallel.h"
#include "decode/codec/liblzma.h"

static const uint8_t magic[] = {0xfd, '7', 'z', 'X', 'Z', 0};

constexpr int INDEX_INDICATOR = 0;
/* A longer index is not read only to learn the size. */
constexpr uint64_t QUICK_INDEX = 1 << 20;
constexpr uint64_t LARGEST_PIECE = 1 << 30;

typedef struct {
    lzma_block block;
    lzma_filter filters[LZMA_FILTERS_MAX + 1];
} Header;

typedef struct {
    PfsDecoder decoder;
    enum {
        AT_STREAM,
        AT_BLOCK,
        IN_BLOCK
    } state;
    bool one_block;
    lzma_stream_flags flags;
    lzma_index_hash *blocks_seen; /* nullptr if the stream was entered at a point */
    Header header;
    lzma_stream stream;
    lzma_allocator allocator;
} Xz;

static bool
recognises(const uint8_t *head, size_t size)
{
    return pfs_starts_with(head, size, magic, sizeof magic);
}

static void
header_clear(Header *header)
{
    for (size_t i = 0; i < LZMA_FILTERS_MAX; i++)
        g_clear_pointer(&header->filters[i].options, free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Header, header_clear)

static lzma_ret
header_parse(Header *header, const uint8_t *data, size_t size, lzma_check check)
{
    header_clear(header);
    header->block = (lzma_block){
        .header_size = lzma_block_header_size_decode(data[0]), .check = check, .filters = header->filters};
    if (size < header->block.header_size)
        return LZMA_BUF_ERROR;
    return lzma_block_header_decode(&header->block, nullptr, data);
}

static bool
has_sizes(const lzma_block *block)
{
    return block->compressed_size < LARGEST_PIECE && block->uncompressed_size < LARGEST_PIECE;
}

static uint64_t
find_block(const uint8_t *data, size_t size, [[maybe_unused]] size_t from, uint64_t check)
{
    g_auto(Header) header = {};
    if (data[0] == INDEX_INDICATOR || header_parse(&header, data, size, check) != LZMA_OK ||
        !has_sizes(&header.block))
        return PFS_NO_PIECE;
    return lzma_block_total_size(&header.block) * 8;
}

static bool
begin_stream(Xz *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    if (!pfs_input_expect(input, magic, sizeof magic, "xz header", error) ||
        !pfs_input_need(input, LZMA_STREAM_HEADER_SIZE, "xz header", error))
        return false;
    lzma_ret status = lzma_stream_header_decode(&self->flags, input->next);
    if (status == LZMA_OK && !lzma_check_is_supported(self->flags.check))
        status = LZMA_UNSUPPORTED_CHECK;
    if (status == LZMA_OK &&
        (self->blocks_seen = lzma_index_hash_init(self->blocks_seen, nullptr)) == nullptr)
        status = LZMA_MEM_ERROR;
    if (!pfs_liblzma_check(status, "xz header", input, error))
        return false;
    pfs_input_skip(input, LZMA_STREAM_HEADER_SIZE);
    self->state = AT_BLOCK;
    return true;
}

/* Holds the stream's index against the blocks seen. */
static bool
verify_index(Xz *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    for (lzma_ret status = LZMA_OK; status != LZMA_STREAM_END;) {
        size_t used = 0;
        if (!pfs_input_need(input, 1, "xz index", error))
            return false;
        status = lzma_index_hash_decode(self->blocks_seen, input->next, &used, input->available);
        pfs_input_skip(input, used);
        if (!pfs_liblzma_check(status, "xz index", input, error))
            return false;
    }
    self->flags.backward_size = lzma_index_hash_size(self->blocks_seen);
    return true;
}

/* An index is its indicator, a count, two numbers for each block, padding and a CRC. */
static bool
skip_index(Xz *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    uint64_t start = input->offset;
    uint64_t blocks, ignored;
    pfs_input_skip(input, 1);
    if (!pfs_input_varint(input, &blocks, "xz index", error))
        return false;
    for (uint64_t i = 0; i / 2 < blocks; i++) {
        if (!pfs_input_varint(input, &ignored, "xz index", error))
            return false;
    }
    self->flags.backward_size = (input->offset - start + 3) / 4 * 4 + 4;
    pfs_input_seek(input, start + self->flags.backward_size);
    return true;
}

static bool
end_stream(Xz *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    if (!(self->blocks_seen != nullptr ? verify_index : skip_index)(self, error) ||
        !pfs_input_need(input, LZMA_STREAM_HEADER_SIZE, "xz footer", error))
        return false;
    lzma_stream_flags footer;
    lzma_ret status = lzma_stream_footer_decode(&footer, input->next);
    if (status == LZMA_OK)
        status = lzma_stream_flags_compare(&self->flags, &footer);
    if (!pfs_liblzma_check(status, "xz footer", input, error))
        return false;
    pfs_input_skip(input, LZMA_STREAM_HEADER_SIZE);
    self->state = AT_STREAM;
    return pfs_decoder_next_stream(&self->decoder, "xz", magic, sizeof magic, error);
}

static bool
end_block(Xz *self, GError **error)
{
    const lzma_block *block = &self->header.block;
    self->state = AT_BLOCK;
    self->decoder.ended = self->one_block;
    return self->blocks_seen == nullptr ||
           pfs_liblzma_check(lzma_index_hash_append(self->blocks_seen, lzma_block_unpadded_size(block),
                                                    block->uncompressed_size),
                             "xz block", &self->decoder.input, error);
}

static PfsDecoder *open_block(const PfsDecoderSetup *setup, GError **error);

/* Expects later blocks to be much like this one. */
static bool
take_decoded_block(Xz *self, uint64_t window)
{
    const lzma_block *block = &self->header.block;
    PfsSplitter splitter = {
        .max_input =
            CLAMP(block->compressed_size * 3 / 2, block->uncompressed_size / 3, block->uncompressed_size) +
            (64 << 10),
        .max_output = block->uncompressed_size + 1,
        .max_window = window,
        .find_next = find_block,
        .open = open_block,
    };
    return has_sizes(block) &&
           pfs_parallel_take(&self->decoder, &splitter, self->decoder.input.offset * 8, self->flags.check);
}

static bool
begin_block(Xz *self, GError **error)
{
    PfsInput *input = &self->decoder.input;
    Header *header = &self->header;
    if (!pfs_input_need(input, 1, "xz data", error) ||
        !pfs_input_fill(input, LZMA_BLOCK_HEADER_SIZE_MAX, error))
        return false;
    if (input->next[0] == INDEX_INDICATOR)
        return end_stream(self, error);
    pfs_decoder_offer_point(&self->decoder, self->flags.check);

    lzma_ret status = header_parse(header, input->next, input->available, self->flags.check);
    uint64_t window = status == LZMA_OK ? lzma_raw_decoder_memusage(header->filters) : 0;
    if (!pfs_liblzma_check(window == UINT64_MAX ? LZMA_OPTIONS_ERROR : status, "xz block header", input,
                           error))
        return false;
    if (take_decoded_block(self, window))
        return end_block(self, error);

    pfs_input_skip(input, header->block.header_size);
    self->state = IN_BLOCK;
    return pfs_decoder_reserve_window(&self->decoder, window, error) &&
           pfs_liblzma_check(lzma_block_decoder(&self->stream, &header->block), "xz block header", input,
                             error);
}

static bool
step_in_block(Xz *self, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    PfsDecoder *decoder = &self->decoder;
    g_autoptr(GError) failure = nullptr;
    bool finished;
    if (pfs_liblzma_step(&self->stream, decoder, "xz data", buffer, length, count, &finished, &failure))
        return !finished || end_block(self, error);
    /* The library has one status for bad data and a wrong check, but only gets to read the check of the
     * latter. */
    if (g_error_matches(failure, PFS_VERDICT, PFS_DAMAGE_FORMAT) &&
        !pfs_all_zeros(self->header.block.raw_check, LZMA_CHECK_SIZE_MAX))
        return pfs_judge(error, PFS_DAMAGE_CHECKSUM, "wrong xz check before byte %" PRIu64,
                         decoder->input.offset);
    return pfs_pass_on(error, &failure);
}

static bool
decode(PfsDecoder *decoder, uint8_t *buffer, size_t length, size_t *count, GError **error)
{
    Xz *self = (Xz *)decoder;
    if (self->state != IN_BLOCK)
        return (self->state == AT_STREAM ? begin_stream : begin_block)(self, error);
    return step_in_block(self, buffer, length, count, error);
}

static void
clear(PfsDecoder *decoder)
{
    Xz *self = (Xz *)decoder;
    lzma_end(&self->stream);
    lzma_index_hash_end(self->blocks_seen, nullptr);
    header_clear(&self->header);
}

static PfsDecoder *
open_xz(const PfsDecoderSetup *setup, [[maybe_unused]] GError **error)
{
    static const PfsDecoderOps ops = {decode, clear};
    Xz *self = pfs_decoder_new(sizeof(Xz), &ops, setup);
    pfs_liblzma_init(&self->stream, &self->allocator, &self->decoder);
    if (setup->from != nullptr) {
        self->state = AT_BLOCK;
        self->flags.check = setup->from->context & LZMA_CHECK_ID_MAX;
    }
    return &self->decoder;
}

static PfsDecoder *
open_block(const PfsDecoderSetup *setup, GError **error)
{
    PfsDecoder *decoder = open_xz(setup, error);
    ((Xz *)decoder)->one_block = true;
    return decoder;
}

static uint64_t
claimed_size(const PfsDecoderSetup *setup)
{
    PfsSource *input = setup->input;
    uint8_t footer[LZMA_STREAM_HEADER_SIZE];
    uint64_t end = input->size - MIN(input->size, sizeof footer);
    lzma_stream_flags flags;
    if (!pfs_source_read(input, footer, sizeof footer, end, nullptr) ||
        lzma_stream_footer_decode(&flags, footer) != LZMA_OK || flags.backward_size > MIN(end, QUICK_INDEX))
        return 0;
    g_autofree uint8_t *bytes = g_malloc(flags.backward_size);
    lzma_index *index = nullptr;
    if (!pfs_source_read(input, bytes, flags.backward_size, end - flags.backward_size, nullptr) ||
        lzma_index_buffer_decode(&index, &(uint64_t){PFS_FREE_WINDOW}, nullptr, bytes, &(size_t){},
                                 flags.backward_size) != LZMA_OK)
        return 0;
    uint64_t claimed = lzma_index_file_size(index) == input->size ? lzma_index_uncompressed_size(index) : 0;
    lzma_index_end(index, nullptr);
    return claimed;
}

const PfsFormat pfs_format_xz = {
    .name = "xz",
    .file_suffixes = PFS_SUFFIXES("xz"),
    .archive_suffixes = PFS_SUFFIXES("txz"),
    .recognises = recognises,
    .open = open_xz,
    .claimed_size = claimed_size,
    .slow = true,
};
