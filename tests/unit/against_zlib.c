#include "tests/unit/against_zlib.h"

#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

#include "decode/deflate/piece.h"

constexpr size_t MOST_OUTPUT = 2 << 20;

/* Bits of z_stream.data_type. */
enum {
    UNUSED_BITS = 63,
    AFTER_FINAL_BLOCK = 64,
    AT_BLOCK_START = 128,
};

unsigned pieces_checked;

const uint8_t *
made_up_window(void)
{
    static uint8_t window[MADE_UP_WINDOW_SIZE];
    static bool made;
    for (uint32_t i = 0; !made && i < sizeof window; i++)
        window[i] = (i * i * 2654435761u + i) >> 19;
    made = true;
    return window;
}

GBytes *
inflate_unevenly(Opener open, GBytes *packed, uint32_t seed, PfsVerdictKind *verdict)
{
    static const PfsDecodeOptions options = {.threads = 1};
    g_autoptr(PfsSource) input = pfs_source_from_bytes(g_bytes_ref(packed));
    PfsSeekPoint from = {.context = 1, .state = made_up_window(), .state_size = MADE_UP_WINDOW_SIZE};
    g_autoptr(PfsDecoder) decoder =
        open(&(PfsDecoderSetup){.input = input, .options = &options, .from = &from}, nullptr);
    GByteArray *output = g_byte_array_sized_new(1);
    g_autoptr(GError) error = nullptr;
    for (bool sound = true; sound && !decoder->ended && output->len < MOST_OUTPUT;) {
        seed = seed * 1664525 + 1013904223;
        size_t length = MIN(1 + (seed >> 14 >> (seed >> 8) % 18), MOST_OUTPUT - output->len);
        /* A buffer of the exact size lets the sanitizer see any write beyond it. */
        g_autofree uint8_t *buffer = g_malloc(length);
        size_t count;
        sound = pfs_decoder_read(decoder, buffer, length, &count, &error);
        g_byte_array_append(output, buffer, count);
    }
    g_assert_true(error == nullptr || pfs_is_verdict(error));
    *verdict = error != nullptr ? (PfsVerdictKind)error->code : PFS_SOUND;
    return g_byte_array_free_to_bytes(output);
}

typedef struct {
    uint8_t bytes[PFS_PIECE_WINDOW + MOST_OUTPUT]; /* the window, and then the output */
    size_t size;
    int status;
    size_t unread;
    GHashTable *starts; /* for the bit where each block starts, one more than the output before it */
} Reference;

static void
inflate_with_zlib(Reference *self, GBytes *packed)
{
    z_stream stream = {.next_in = g_bytes_get_data(packed, nullptr),
                       .avail_in = g_bytes_get_size(packed),
                       .next_out = self->bytes + PFS_PIECE_WINDOW,
                       .avail_out = MOST_OUTPUT};
    memcpy(self->bytes, made_up_window() + MADE_UP_WINDOW_SIZE - PFS_PIECE_WINDOW, PFS_PIECE_WINDOW);
    g_assert_cmpint(inflateInit2(&stream, -MAX_WBITS), ==, Z_OK);
    g_assert_cmpint(inflateSetDictionary(&stream, self->bytes, PFS_PIECE_WINDOW), ==, Z_OK);
    stream.data_type = AT_BLOCK_START;
    self->status = Z_OK;
    for (bool more = true; more;) {
        size_t bit = stream.total_in * 8 - (stream.data_type & UNUSED_BITS);
        int place = stream.data_type & (AT_BLOCK_START | AFTER_FINAL_BLOCK);
        bool at_new_block =
            place == (AT_BLOCK_START | AFTER_FINAL_BLOCK) ||
            (place == AT_BLOCK_START && g_hash_table_insert(self->starts, GSIZE_TO_POINTER(bit),
                                                            GSIZE_TO_POINTER(stream.total_out + 1)));
        /* zlib also says Z_BUF_ERROR when it only passed a block's end within bits that it already had. */
        more = self->status == Z_OK || (self->status == Z_BUF_ERROR && at_new_block);
        if (more)
            self->status = inflate(&stream, Z_BLOCK);
    }
    self->size = stream.total_out;
    self->unread = stream.avail_in;
    inflateEnd(&stream);
}

/* SIZE_MAX if no block starts there. */
static size_t
output_at(const Reference *self, uint64_t bit)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(self->starts, GSIZE_TO_POINTER(bit))) - 1;
}

static void
check_piece(const Reference *reference, PfsPiece *piece, uint64_t start_bit, uint32_t seed)
{
    size_t start = output_at(reference, start_bit);
    if (!pfs_piece_decode(piece, start_bit, UINT32_MAX) || start == SIZE_MAX ||
        start + piece->size >= MOST_OUTPUT)
        return;
    const uint8_t *expected = reference->bytes + PFS_PIECE_WINDOW + start;
    g_assert_cmpuint(output_at(reference, piece->end_bit), ==, start + piece->size);
    for (const PfsMark *mark = piece->marks; mark < piece->marks + piece->mark_count; mark++)
        g_assert_true(mark->bit != mark->header_bit ||
                      output_at(reference, mark->bit) == start + mark->output);

    pfs_piece_set_window(piece, expected - PFS_PIECE_WINDOW);
    g_assert_true(memcmp(piece->last_window, expected + piece->size - PFS_PIECE_WINDOW, PFS_PIECE_WINDOW) ==
                  0);
    for (size_t done = 0, size; done < piece->size; done += size) {
        size = MIN(piece->size - done, 1000 + seed % 70000);
        g_assert_true(memcmp(pfs_piece_resolve(piece, done, size), expected + done, size) == 0);
    }
    pieces_checked++;
}

static void
check_pieces(const Reference *reference, GBytes *packed, uint32_t seed)
{
    static uint8_t buffer[PFS_PIECE_BUFFER] __attribute__((aligned(16)));
    g_autoptr(PfsSource) input = pfs_source_from_bytes(g_bytes_ref(packed));
    PfsPiece *piece = pfs_piece_new(input, buffer);
    check_piece(reference, piece, 0, seed);
    uint64_t start_bit;
    if (pfs_piece_find_start(piece, 8 + seed % (input->size * 4 + 1), UINT32_MAX, &start_bit))
        check_piece(reference, piece, start_bit, seed);
    piece->buffer = nullptr;
    pfs_piece_free(piece);
}

PfsVerdictKind
check_against_zlib(GBytes *packed, uint32_t seed)
{
    static Reference reference;
    reference.starts = g_hash_table_new(nullptr, nullptr);
    inflate_with_zlib(&reference, packed);
    PfsVerdictKind verdicts[2];
    for (unsigned portable = 0; portable < 2; portable++) {
        pfs_symbols_stay_portable = portable;
        g_autoptr(GBytes) output =
            inflate_unevenly(pfs_raw_deflate_open, packed, seed + portable, &verdicts[portable]);
        g_assert_cmpuint(g_bytes_get_size(output), ==, reference.size);
        g_assert_true(reference.size == 0 || memcmp(g_bytes_get_data(output, nullptr),
                                                    reference.bytes + PFS_PIECE_WINDOW, reference.size) == 0);
        check_pieces(&reference, packed, seed + portable);
    }
    pfs_symbols_stay_portable = false;
    g_hash_table_unref(reference.starts);
    if (reference.size == MOST_OUTPUT)
        return PFS_UNREADABLE_LIMIT;
    g_assert_cmpint(verdicts[0], ==, verdicts[1]);
    g_assert_cmpint(verdicts[0] == PFS_SOUND, ==, reference.status == Z_STREAM_END);
    /* Invalid data at the very end may also be cut short, and either name is right. */
    if (reference.status == Z_DATA_ERROR && reference.unread > sizeof(uint64_t))
        g_assert_cmpint(verdicts[0], ==, PFS_DAMAGE_FORMAT);
    return verdicts[0];
}
