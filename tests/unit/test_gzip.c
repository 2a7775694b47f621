/* Gzip and the inflater's seek points, with zlib as the reference. */
#include "tests/unit/harness.h"

#define ZLIB_CONST
#include <zlib.h>

#include "decode/deflate/inflate.h"

constexpr int GZIP_BITS = 16 + MAX_WBITS;

/* One member, flushed after every `piece` bytes. */
static GBytes *
deflated(GBytes *plain, int level, int strategy, size_t piece, int flush)
{
    size_t size;
    z_stream stream = {.next_in = g_bytes_get_data(plain, &size)};
    assert_int_equal(deflateInit2(&stream, level, Z_DEFLATED, GZIP_BITS, 9, strategy), Z_OK);
    stream.avail_out = 2 * size + size / piece * 16 + 100;
    uint8_t *packed = stream.next_out = g_malloc(stream.avail_out);
    while (stream.total_in < size) {
        stream.avail_in = MIN(piece, size - stream.total_in);
        assert_int_equal(deflate(&stream, flush), Z_OK);
    }
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    deflateEnd(&stream);
    return keep(g_bytes_new_take(g_realloc(packed, stream.total_out), stream.total_out));
}

static GBytes *
gzipped(GBytes *plain)
{
    return deflated(plain, 1, Z_DEFAULT_STRATEGY, SIZE_MAX, Z_NO_FLUSH);
}

static GBytes *
members_of(GBytes *plain, size_t piece)
{
    size_t size = g_bytes_get_size(plain);
    g_autofree GBytes **members = g_new0(GBytes *, size / piece + 2);
    for (size_t at = 0; at < size; at += piece)
        members[at / piece] = gzipped(part(plain, at, MIN(piece, size - at)));
    return join_all(members);
}

static struct {
    GBytes *packed;
    GBytes *plain;
    unsigned inside_blocks;
} reference;

static void
point_at_bit(z_stream *stream, uint64_t bit)
{
    size_t size;
    const uint8_t *packed = g_bytes_get_data(reference.packed, &size);
    inflatePrime(stream, -1, 0);
    inflatePrime(stream, 8 - (int)(bit % 8), packed[bit / 8] >> bit % 8);
    stream->next_in = packed + bit / 8 + 1;
    stream->avail_in = size - bit / 8 - 1;
}

/* Stands in for a format's `open`, to get at the points as an index gives them out. */
static PfsDecoder *
resume_with_zlib(const PfsDecoderSetup *setup, [[maybe_unused]] GError **error)
{
    static uint8_t output[96 * KIB];
    const PfsSeekPoint *point = setup->from;
    z_stream stream = {.next_out = output};
    assert_int_equal(inflateInit2(&stream, point->context == 0 ? GZIP_BITS : -MAX_WBITS), Z_OK);
    if (point->state_size > 0)
        assert_int_equal(inflateSetDictionary(&stream, point->state, point->state_size), Z_OK);
    if (point->context != 0 && point->context - 1 != point->input_bit) {
        point_at_bit(&stream, point->context - 1);
        assert_int_equal(inflate(&stream, Z_TREES), Z_OK);
        reference.inside_blocks++;
    }
    point_at_bit(&stream, point->input_bit);
    stream.avail_out = sizeof output;
    int status = inflate(&stream, Z_NO_FLUSH);
    assert_true(status == Z_STREAM_END || (status == Z_OK && stream.avail_out == 0));
    assert_same(keep(g_bytes_new_static(output, stream.total_out)),
                part(reference.plain, point->output, stream.total_out));
    inflateEnd(&stream);
    return nullptr;
}

/* Returns the length of the longest span. */
static size_t
check_points(GBytes *packed, GBytes *plain)
{
    static const PfsFormat zlib = {.open = resume_with_zlib};
    reference.packed = packed;
    reference.plain = plain;
    reference.inside_blocks = 0;
    assert_decodes("x.gz", packed, plain);

    g_autoptr(Scanned) scanned = scan_bytes("x.gz", packed);
    scanned->index->format = &zlib;
    size_t longest = 0;
    for (PfsSpan span = {}; span.end < g_bytes_get_size(plain);) {
        assert_true(pfs_index_find_span(scanned->index, span.end, &span, nullptr));
        if (span.number > 0)
            pfs_index_open_span(scanned->index, &span, scanned->setup, nullptr);
        longest = MAX(longest, span.end - span.start);
    }
    return longest;
}

TEST(points_hold_for_every_writer)
{
    static const char *const writers[] = {
        "gzip", "pigz -3", "pigz -1 -i", "igzip -1 -c", "igzip -2 -c", "igzip -3 -c", "bgzip -l 2",
    };
    GBytes *plain = JOIN(rows(4 * MIB), noise(300 * KIB), zeros(200 * KIB), rows(MIB));
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++)
        assert_in_range(check_points(shell(writers[i], plain), plain), 1, 3 * MIB);
}

TEST(one_long_block_has_points_inside)
{
    GBytes *plain = rows(6 * MIB);
    assert_in_range(check_points(shell("igzip -0 -c", plain), plain), 1, 2 * MIB);
    assert_true(reference.inside_blocks >= 4);
}

TEST(points_hold_for_every_kind_of_block)
{
    static const struct {
        int level, strategy;
        size_t piece;
        int flush;
    } kinds[] = {
        {0, Z_DEFAULT_STRATEGY, SIZE_MAX, Z_NO_FLUSH}, {1, Z_FIXED, SIZE_MAX, Z_NO_FLUSH},
        {1, Z_HUFFMAN_ONLY, SIZE_MAX, Z_NO_FLUSH},     {1, Z_DEFAULT_STRATEGY, 300, Z_SYNC_FLUSH},
        {1, Z_DEFAULT_STRATEGY, 90, Z_PARTIAL_FLUSH},  {1, Z_DEFAULT_STRATEGY, 64 * KIB, Z_FULL_FLUSH},
        {0, Z_DEFAULT_STRATEGY, 1000, Z_SYNC_FLUSH},
    };
    GBytes *plain = rows(3 * MIB);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        GBytes *packed = deflated(plain, kinds[i].level, kinds[i].strategy, kinds[i].piece, kinds[i].flush);
        assert_in_range(check_points(packed, plain), 1, 3 * MIB / 2);
    }
}

TEST(long_blocks_mix_with_empty_and_short_ones)
{
    GBytes *plain = JOIN(noise(400 * KIB), zeros(20 * MIB), rows(MIB), zeros(9 * MIB), noise(500 * KIB));
    check_points(gzipped(plain), plain);
    check_points(deflated(plain, 1, Z_RLE, MIB, Z_SYNC_FLUSH), plain);

    GBytes *text = rows(2 * MIB);
    GBytes *packed = gzipped(text);
    GBytes *empty_blocks = repeated(LITERAL("\0\0\0\xff\xff"), 30000);
    check_points(JOIN(part(packed, 0, 10), empty_blocks, part(packed, 10, g_bytes_get_size(packed) - 10)),
                 text);
}

TEST(members_of_any_size_are_joined)
{
    GBytes *lines = rows(200 * KIB);
    assert_in_range(check_points(members_of(lines, 37), lines), 1, 40 * KIB);
    GBytes *plain = rows(6 * MIB);
    assert_in_range(check_points(members_of(plain, 5000), plain), 1, 80 * KIB);
    assert_in_range(check_points(members_of(plain, 2 * MIB), plain), 1, 3 * MIB / 2);
}

static void
assert_salvages_like_zlib(GBytes *cut, GBytes *plain)
{
    g_autofree uint8_t *output = g_malloc(g_bytes_get_size(plain));
    z_stream stream = {.next_in = g_bytes_get_data(cut, nullptr),
                       .avail_in = g_bytes_get_size(cut),
                       .next_out = output,
                       .avail_out = g_bytes_get_size(plain)};
    assert_int_equal(inflateInit2(&stream, GZIP_BITS), Z_OK);
    inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);

    g_autoptr(Scanned) scanned = scan_bytes("x.gz", cut);
    assert_int_equal(scanned->index->header.verdict, PFS_DAMAGE_TRUNCATED);
    assert_int_equal(scanned->output->len, stream.total_out);
    assert_true(memcmp(scanned->output->data, output, stream.total_out) == 0);
    assert_true(spans_match(scanned));
}

TEST(a_cut_keeps_all_that_precedes_it)
{
    static const char *const writers[] = {"gzip", "igzip -0 -c", "pigz -0"};
    GBytes *small = rows(2000);
    GBytes *large = rows(2 * MIB);
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        GBytes *packed = shell(writers[i], small);
        for (size_t size = 0; size < g_bytes_get_size(packed); size++)
            assert_salvages_like_zlib(part(packed, 0, size), small);
        packed = shell(writers[i], large);
        for (size_t size = 9000; size < 9300; size++)
            assert_salvages_like_zlib(part(packed, 0, size), large);
        for (size_t size = 1; size < g_bytes_get_size(packed); size += g_bytes_get_size(packed) / 23)
            assert_salvages_like_zlib(part(packed, 0, size), large);
    }
}

TEST(the_trailer_is_verified)
{
    GBytes *packed = gzipped(rows(1000));
    size_t end = g_bytes_get_size(packed) * 8;
    assert_damage("x.gz", flipped(packed, end - 40), PFS_DAMAGE_CHECKSUM);
    assert_damage("x.gz", flipped(packed, end - 8), PFS_DAMAGE_CHECKSUM);
}

/* What a decoder reports that starts at the last seek point. */
static PfsVerdictKind
verdict_of_last_span(const Scanned *scanned)
{
    PfsSpan span;
    assert_true(pfs_index_find_span(scanned->index, scanned->output->len - 1, &span, nullptr));
    assert_true(span.number > 0);
    g_autoptr(PfsDecoder) decoder = pfs_index_open_span(scanned->index, &span, scanned->setup, nullptr);
    g_autofree void *buffer = g_malloc(span.end - span.start + 1);
    g_autoptr(GError) error = nullptr;
    size_t count;
    bool sound = pfs_decoder_read(decoder, buffer, span.end - span.start + 1, &count, &error);
    assert_int_equal(count, span.end - span.start);
    return sound ? PFS_SOUND : (PfsVerdictKind)error->code;
}

TEST(bgzf_needs_its_end_marker)
{
    GBytes *plain = rows(5 * MIB);
    GBytes *whole = shell("bgzip -l 1", plain);
    GBytes *cut = without_last(whole, 28);
    GBytes *const files[] = {whole, JOIN(whole, zeros(99)), cut, JOIN(cut, zeros(99))};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(files); i++) {
        PfsVerdictKind expected = i / 2 < 2 ? PFS_SOUND : PFS_ODD_NO_END_MARKER;
        scan_options.threads = i % 2 + 1;
        g_autoptr(Scanned) scanned = scan_bytes("x.gz", files[i / 2]);
        assert_int_equal(scanned->index->header.verdict, expected);
        assert_int_equal(scanned->index->header.size, 5 * MIB);
        assert_int_equal(verdict_of_last_span(scanned), expected);
    }
}

TEST(members_may_end_at_the_edge_of_a_buffer)
{
    GBytes *tail = rows(10);
    for (size_t size = PFS_INPUT_CAPACITY - 45; size < PFS_INPUT_CAPACITY + 5; size++) {
        GBytes *plain = noise(size);
        assert_decodes("x.gz",
                       JOIN(deflated(plain, 0, Z_DEFAULT_STRATEGY, SIZE_MAX, Z_NO_FLUSH), gzipped(tail)),
                       JOIN(plain, tail));
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(points_hold_for_every_writer),
        cmocka_unit_test(one_long_block_has_points_inside),
        cmocka_unit_test(points_hold_for_every_kind_of_block),
        cmocka_unit_test(long_blocks_mix_with_empty_and_short_ones),
        cmocka_unit_test(members_of_any_size_are_joined),
        cmocka_unit_test(a_cut_keeps_all_that_precedes_it),
        cmocka_unit_test(the_trailer_is_verified),
        cmocka_unit_test(bgzf_needs_its_end_marker),
        cmocka_unit_test(members_may_end_at_the_edge_of_a_buffer),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
