/* The single-file formats: what they decode, where their points are, and what may follow them. */
#include "tests/unit/samples.h"

static const struct {
    const char *name;
    const char *writer;
} tools[] = {
    {"x.gz", "gzip"},   {"x.zst", "zstd -c"}, {"x.xz", "xz -0"},        {"x.lzma", "lzma -0"},
    {"x.bz2", "bzip2"}, {"x.lz4", "lz4 -c"},  {"x.deflate", "pigz -z"},
};

TEST(streams_are_joined_and_may_be_padded)
{
    GBytes *first = rows(300 * KIB);
    GBytes *last = rows(100);
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++) {
        const char *name = tools[i].name;
        GBytes *empty = shell(tools[i].writer, zeros(0));
        GBytes *small = shell(tools[i].writer, last);
        assert_decodes(name, empty, zeros(0));
        assert_decodes(name, JOIN(shell(tools[i].writer, first), empty, small), JOIN(first, last));
        assert_decodes(name, JOIN(small, zeros(100 * KIB)), last);
        assert_damage(name, JOIN(small, LITERAL("\r\n")), PFS_ODD_TRAILER);
        assert_damage(name, JOIN(small, LITERAL("\n")), PFS_ODD_TRAILER);
        assert_damage(name, JOIN(small, rows(20)), PFS_ODD_TRAILER);
        assert_damage(name, JOIN(small, rows(65 * KIB)), PFS_DAMAGE_TRAILING_DATA);
        assert_damage(name, JOIN(small, flipped(small, 0)), PFS_DAMAGE_TRAILING_DATA);
        assert_damage(name, JOIN(small, zeros(9), small, rows(1)), PFS_ODD_TRAILER);
        assert_damage(name, JOIN(small, zeros(9), part(small, 9, 30)), PFS_DAMAGE_TRAILING_DATA);
        assert_damage(name, JOIN(small, part(small, 0, 1)), PFS_DAMAGE_TRUNCATED);
    }
}

TEST(leading_bytes_choose_the_codec)
{
    GBytes *plain = rows(1000);
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++)
        assert_decodes("x.snappy", shell(tools[i].writer, plain), plain);
    assert_decodes("x.gz", shell("pzstd -c", plain), plain);
}

TEST(zeros_and_text_are_not_any_format)
{
    static const char *const names[] = {"x.gz",      "x.zst",    "x.xz",  "x.lzma", "x.bz2", "x.lz4",
                                        "x.deflate", "x.snappy", "x.zip", "x.7z",   "x.rar", "x.iso"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        assert_damage(names[i], zeros(64 * KIB), PFS_DAMAGE_FORMAT);
        assert_damage(names[i], LITERAL("<html><body>404 Not Found</body></html>\n"), PFS_DAMAGE_FORMAT);
        assert_damage(names[i], zeros(0), PFS_DAMAGE_TRUNCATED);
    }
}

TEST(blocks_have_points)
{
    static const struct {
        const char *name;
        const char *writer;
        unsigned points;
    } cases[] = {
        {"x.zst", "split -b 256K --filter 'zstd -c'", 7},
        {"x.zst", "pzstd -1 -c", 1},
        {"x.xz", "xz -0 -T2 --block-size=256K", 7},
        {"x.xz", "xz -0 -T1 --block-size=256K --check=sha256", 7},
        {"x.xz",
         "head -c 1M | xz -0 -T2 --block-size=100K -C crc32; xz -0 -T2 --block-size=200K --x86 "
         "--lzma2=preset=0",
         15},
        {"x.bz2", "bzip2 -1", 20},
        {"x.bz2", "lbzip2 -2", 10},
        {"x.bz2", "split -b 90000 --filter bzip2", 20},
        {"x.lz4", "lz4 -qc -B4 -BX --content-size in", 31},
        {"x.lz4", "lz4 -qc -B4 -BD", 1},
        {"x.lz4", "lz4 -qc -B5 --no-frame-crc", 7},
        {"x.lz4", "head -c 1M | lz4 -lc; head -c 100K | lz4 -lc; lz4 -c", 2},
        {"x.deflate", "pigz -z", 2},
    };
    GBytes *plain = JOIN(rows(2 * MIB), noise(200 * KIB));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_in_range(assert_decodes(cases[i].name, shell(cases[i].writer, plain), plain), cases[i].points,
                        99);
}

TEST(skippable_frames_are_skipped)
{
    GBytes *plain = rows(100 * KIB);
    GBytes *skippable = JOIN(LITERAL("\x5a\x2a\x4d\x18\0\0\2\0"), noise(128 * KIB));
    for (size_t i = 0; i < 2; i++) {
        const char *name = i == 0 ? "x.zst" : "x.lz4";
        GBytes *frame = shell(i == 0 ? "zstd -c" : "lz4 -c", plain);
        GBytes *packed = JOIN(skippable, frame, skippable, frame, skippable);
        assert_decodes(name, packed, JOIN(plain, plain));
        assert_damage(name, without_last(packed, 1), PFS_DAMAGE_TRUNCATED);
    }
}

TEST(windows_are_limited)
{
    GBytes *plain = rows(200 * KIB);
    GBytes *long_range = shell("cat | zstd -c --long=31", plain);
    assert_decodes("x.zst", long_range, plain);

    uint64_t usual = scan_options.max_window;
    scan_options.max_window = MIB;
    assert_damage("x.zst", long_range, PFS_UNREADABLE_LIMIT);
    assert_damage("x.xz", shell("xz -2 -T1", plain), PFS_UNREADABLE_LIMIT);
    assert_damage("x.lzma", shell("lzma -2", plain), PFS_UNREADABLE_LIMIT);
    g_autoptr(Scanned) zip = open_archive("x.zip", shell("7z a -bso0 -mm=PPMd o.zip in; cat o.zip", plain));
    assert_member_damage(zip, "in", PFS_UNREADABLE_LIMIT);
    scan_options.max_window = usual;
}

TEST(the_combined_bzip2_crc_is_verified)
{
    GBytes *packed = shell("bzip2 -1", rows(MIB));
    assert_damage("x.bz2", flipped(packed, g_bytes_get_size(packed) * 8 - 16), PFS_DAMAGE_CHECKSUM);
}

TEST(a_wrong_xz_check_is_told_from_bad_data)
{
    GBytes *packed = shell("xz -0 -T1", noise(1000));
    assert_damage("x.xz", flipped(packed, 500 * 8), PFS_DAMAGE_CHECKSUM);
    assert_damage("x.xz", flipped(packed, 24 * 8 + 2), PFS_DAMAGE_FORMAT); /* the kind of the first chunk */
}

TEST(an_index_stays_within_its_share_however_well_the_data_packs)
{
    GBytes *inputs[] = {noise(4 * MIB), rows(8 * MIB), repeated(rows(1000), 64000)};
    for (size_t i = 0; i < G_N_ELEMENTS(inputs); i++) {
        GBytes *packed = shell("gzip -1", inputs[i]);
        g_autoptr(Scanned) scanned = scan_bytes("x.gz", packed);
        assert_in_range(scanned->index->bytes->size, 0, g_bytes_get_size(packed) * 8 / 100);
        assert_in_range(scanned->index->header.point_count, 4, 1000);
    }
}

TEST(the_points_of_a_huge_source_take_a_smaller_share)
{
    const uint64_t size = (uint64_t)4 << 30;
    g_autoptr(PfsPoints) points = pfs_points_new(size);
    PfsSeekPoint point = {};
    point.state = g_bytes_get_data(noise(32 * KIB), &point.state_size);
    for (; point.output < size; point.output += 128 * KIB, point.input_bit = point.output * 8) {
        pfs_points_offer(points, &point);
        pfs_points_pack(points);
    }
    g_autoptr(GBytes) records = nullptr;
    g_autoptr(GBytes) states = nullptr;
    pfs_points_finish(points, &records, &states);
    assert_in_range(g_bytes_get_size(records) + g_bytes_get_size(states), size / 200, size * 3 / 200);
}

TEST(hadoop_blocks_hold_any_number_of_chunks)
{
    GBytes *plain = rows(MIB);
    for (size_t i = 0; i < 2; i++) {
        const char *name = i == 0 ? "x.snappy" : "x.lz4";
        GBytes *(*write)(GBytes *, size_t, size_t) = i == 0 ? hadoop_snappy : hadoop_lz4;
        GBytes *packed = write(plain, 500 * KIB, 64 * KIB);
        assert_in_range(assert_decodes(name, packed, plain), 15, 17);
        assert_decodes(name, write(plain, 1000, 1000), plain);
        assert_decodes(name, JOIN(packed, zeros(4), packed, zeros(4001)), JOIN(plain, plain));
        assert_damage(name, JOIN(packed, LITERAL("\n")), PFS_ODD_TRAILER);
        assert_damage(name, JOIN(packed, rows(8)), PFS_DAMAGE_FORMAT);
        assert_decodes(name, zeros(4), zeros(0));

        GBytes *small = write(rows(100), 100, 40);
        for (size_t size = 0; size < g_bytes_get_size(small); size++)
            assert_damage(name, part(small, 0, size), PFS_DAMAGE_TRUNCATED);
    }
    assert_decodes("x.snappy", LITERAL("\0\0\0\x09\0\0\0\x05\x09\0a\x11\x01"), LITERAL("aaaaaaaaa"));
    assert_damage("x.snappy", LITERAL("\0\0\0\x08\0\0\0\x05\x09\0a\x11\x01"), PFS_DAMAGE_FORMAT);
    assert_damage("x.snappy", LITERAL("\xff\x06\0\0sNaPpY"), PFS_UNREADABLE_UNSUPPORTED);
    assert_damage("x.lz4", JOIN(LITERAL("LZ4Block"), noise(99)), PFS_UNREADABLE_UNSUPPORTED);
}

static bool
is_padded(GBytes *packed)
{
    g_autoptr(PfsSource) input = pfs_source_from_bytes(g_bytes_ref(packed));
    PfsDecoderSetup setup = {.input = input, .options = &scan_options};
    g_autoptr(PfsDecoder) decoder = pfs_format_snappy.open(&setup, nullptr);
    uint8_t output[999];
    size_t count;
    assert_true(pfs_decoder_read(decoder, output, sizeof output, &count, nullptr) && decoder->ended);
    return decoder->padded;
}

TEST(an_empty_hadoop_block_is_padding)
{
    GBytes *packed = hadoop_snappy(rows(99), 50, 50);
    assert_false(is_padded(packed));
    assert_true(is_padded(JOIN(packed, zeros(4))));
    assert_true(is_padded(JOIN(packed, zeros(4), packed)));
}

TEST(a_bad_length_in_legacy_lz4_is_no_trailer)
{
    GBytes *packed = shell("lz4 -lc", rows(999));
    assert_damage("x.lz4", flipped(packed, 7 * 8 + 6), PFS_DAMAGE_TRAILING_DATA);
    assert_damage("x.lz4", JOIN(packed, LITERAL("signed\n")), PFS_ODD_TRAILER);
}

TEST(an_lzma_dictionary_may_have_any_size)
{
    GBytes *plain = rows(5000);
    GBytes *usual = shell("lzma -0", plain);
    GBytes *packed = JOIN(LITERAL("\x5d\x41\x42\x0f\0"), part(usual, 5, g_bytes_get_size(usual) - 5));
    assert_decodes("x.lzma", JOIN(packed, packed), JOIN(plain, plain));
    assert_damage("x.lzma", noise(999), PFS_DAMAGE_FORMAT);
    assert_damage("x.lzma", flipped(usual, 1), PFS_UNREADABLE_UNSUPPORTED); /* 5 bits of literal context */
}

TEST(a_frame_that_needs_earlier_data_is_unsupported)
{
    static const char *const cases[][2] = {
        {"x.zst", "seq 99 | cat - in >new; zstd -qc --patch-from=in new 2>log"},
        {"x.zst", "seq 99999 | cat - in | zstd -qc -D in --no-check"},
        {"x.zst",
         "split -b 300 in s; zstd -q --train --maxdict 2000 -o d s??; zstd -qc -D d --no-dictID sab"},
        {"x.lz4", "lz4 -qc -D in in"},
        {"x.lz4", "lz4 -qc -BD -B4 -D in in"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_damage(cases[i][0], shell(cases[i][1], rows(50 * KIB)), PFS_UNREADABLE_UNSUPPORTED);
    assert_damage("x.zst", without_last(shell(cases[0][1], rows(50 * KIB)), 2), PFS_DAMAGE_FORMAT);
}

TEST(the_zstd_block_before_a_bad_header_is_kept)
{
    GBytes *packed = shell("cat | zstd -c", rows(300 * KIB));
    size_t first = 6; /* after the header of a frame without a size */
    size_t second =
        first + 3 + (pfs_little_endian((const uint8_t *)g_bytes_get_data(packed, nullptr) + first, 3) >> 3);
    g_autoptr(Scanned) scanned = scan_bytes("x.zst", flipped(packed, second * 8 + 1)); /* a reserved type */
    assert_int_equal(scanned->index->verdict.kind, PFS_DAMAGE_FORMAT);
    assert_int_equal(scanned->output->len, 128 * KIB);
    assert_true(spans_match(scanned));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streams_are_joined_and_may_be_padded),
        cmocka_unit_test(leading_bytes_choose_the_codec),
        cmocka_unit_test(zeros_and_text_are_not_any_format),
        cmocka_unit_test(blocks_have_points),
        cmocka_unit_test(skippable_frames_are_skipped),
        cmocka_unit_test(windows_are_limited),
        cmocka_unit_test(the_combined_bzip2_crc_is_verified),
        cmocka_unit_test(a_wrong_xz_check_is_told_from_bad_data),
        cmocka_unit_test(an_index_stays_within_its_share_however_well_the_data_packs),
        cmocka_unit_test(the_points_of_a_huge_source_take_a_smaller_share),
        cmocka_unit_test(hadoop_blocks_hold_any_number_of_chunks),
        cmocka_unit_test(an_empty_hadoop_block_is_padding),
        cmocka_unit_test(a_bad_length_in_legacy_lz4_is_no_trailer),
        cmocka_unit_test(an_lzma_dictionary_may_have_any_size),
        cmocka_unit_test(a_frame_that_needs_earlier_data_is_unsupported),
        cmocka_unit_test(the_zstd_block_before_a_bad_header_is_kept),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
