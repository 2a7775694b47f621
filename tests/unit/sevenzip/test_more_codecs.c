/* compress, lzip and Brotli. */
#include "tests/unit/sevenzip/ordeals.h"

/* compress exits with 2 where it saves nothing. */
#define COMPRESS(options) "compress -c " options " || [ $? = 2 ]"

static const char *
format_of(const char *name)
{
    PfsSuffix suffix;
    return pfs_format_by_suffix(name, strlen(name), &suffix) ? suffix.format->name : "none";
}

TEST(only_a_capital_z_is_compress)
{
    assert_string_equal(format_of("x.tar.Z"), "compress");
    assert_string_equal(format_of("x.z"), "none");
    assert_string_equal(format_of("X.LZ"), "lzip");
    assert_string_equal(format_of("x.Gzip"), "gzip");
    assert_string_equal(format_of("x.zstd"), "zstd");
}

TEST(all_kinds_of_data_are_read)
{
    static const char *const writers[][2] = {
        {"x.Z", COMPRESS("")},
        {"x.Z", COMPRESS("-b10")},
        {"x.Z", COMPRESS("-b13")},
        {"x.lz", "lzip -0"},
        {"x.br", "brotli -cq 0"},
        {"x.br", "brotli -cq 5 -w 10"},
        {"x.br", "brotli -cq 2 --large_window=25"},
    };
    GBytes *inputs[] = {zeros(0),  rows(1),        rows(20),
                        rows(700), zeros(2 * MIB), JOIN(rows(200 * KIB), noise(150 * KIB), rows(99 * KIB))};
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(inputs); j++)
            assert_decodes(writers[i][0], shell(writers[i][1], inputs[j]), inputs[j]);
    }
}

TEST(members_and_cleared_tables_are_points)
{
    GBytes *plain = JOIN(rows(400 * KIB), noise(200 * KIB), rows(400 * KIB));
    assert_true(assert_decodes("x.Z", shell(COMPRESS("-b12"), plain), plain) >= 2);
    assert_int_equal(assert_decodes("x.lz", shell("split -b 100K --filter 'lzip -0'", plain), plain), 9);
}

TEST(lzip_is_verified)
{
    GBytes *plain = rows(3000);
    GBytes *packed = shell("lzip", plain);
    size_t end = g_bytes_get_size(packed) * 8;
    assert_cuts_are_truncated("x.lz", packed);
    assert_flips_are_noticed("x.lz", packed, plain);
    for (size_t byte = 1; byte <= 20; byte++)
        assert_damage("x.lz", flipped(packed, end - 8 * byte), PFS_DAMAGE_CHECKSUM);
    assert_damage("x.lz", JOIN(packed, LITERAL("a signature")), PFS_ODD_TRAILER);
    assert_damage("x.lz", flipped(packed, 4 * 8 + 1), PFS_UNREADABLE_UNSUPPORTED);
}

/* A cut after a whole code cannot be seen. It must give a part of the data, and no wrong byte. */
TEST(a_cut_in_compress_data_is_truncated_or_gives_its_start)
{
    GBytes *plain = rows(3000);
    GBytes *packed = shell(COMPRESS(""), plain);
    size_t noticed = 0;
    for (size_t size = 0; size < g_bytes_get_size(packed); size++) {
        g_autoptr(Scanned) scanned = scan_bytes("x.Z", part(packed, 0, size));
        PfsVerdictKind kind = scanned->index->verdict.kind;
        assert_true(kind == PFS_DAMAGE_TRUNCATED || (kind == PFS_SOUND && size >= 3));
        assert_memory_equal(scanned->output->data, g_bytes_get_data(plain, nullptr), scanned->output->len);
        noticed += kind == PFS_DAMAGE_TRUNCATED;
    }
    assert_true(noticed > g_bytes_get_size(packed) / 10);
    assert_flips_are_noticed("x.Z", packed, nullptr);
    assert_damage("x.Z", LITERAL("\x1f\x9d\x90\x61\xfe\x03"), PFS_DAMAGE_FORMAT);
}

TEST(brotli_is_damaged_once_it_has_shown_itself)
{
    GBytes *packed = shell("brotli -c", rows(3000));
    for (size_t size = 1; size < g_bytes_get_size(packed); size++) {
        PfsVerdictKind kind = verdict_on_cut("x.br", packed, size);
        assert_true(kind == PFS_DAMAGE_TRUNCATED || (size < 200 && kind == PFS_UNREADABLE_UNSUPPORTED) ||
                    (size < 16 && kind == PFS_ODD_NOT_COMPRESSED));
    }
    assert_flips_are_noticed("x.br", packed, nullptr);
    assert_decodes("x.br", JOIN(packed, packed), JOIN(rows(3000), rows(3000)));
    assert_damage("x.br", zeros(9000), PFS_DAMAGE_FORMAT);
}

TEST(what_is_only_named_like_brotli_is_never_damaged)
{
    for (unsigned first = ' '; first < 256; first++) {
        GBytes *text = JOIN(keep(g_bytes_new(&(uint8_t){first}, 1)),
                            LITERAL("<html>Demat d'an holl</html>\n"), rows(first * first));
        g_autoptr(Scanned) scanned = scan_bytes("index.html.br", text);
        assert_int_equal(scanned->index->verdict.kind, PFS_ODD_NOT_COMPRESSED);
        assert_same(keep(g_bytes_new(scanned->output->data, scanned->output->len)), text);
        assert_true(spans_match(scanned));
    }
    for (size_t size = 500; size < 2500; size++) {
        GBytes *other = noise(size);
        if (pfs_format_by_head(g_bytes_get_data(other, nullptr), size) == nullptr)
            assert_int_equal(verdict_on_cut("example.com.br", other, size), PFS_UNREADABLE_UNSUPPORTED);
    }
}

TEST(brotli_can_tell_its_own_start_from_gzip)
{
    /* The first two bytes hold the window and the length, which here make gzip's magic number. */
    const uint8_t *own = g_bytes_get_data(shell("cat | brotli -cw 24", rows(0x208c)), nullptr);
    assert_ptr_equal(pfs_format_by_head(own, 2), &pfs_format_gzip);
    assert_decodes("x.br", shell("cat | brotli -cw 24", rows(0x208c)), rows(0x208c));
    assert_decodes("x.br", shell("gzip", rows(9999)), rows(9999));
    assert_true(pfs_format_brotli.could_begin_with(own, PFS_HEAD_SIZE));
    assert_false(pfs_format_brotli.could_begin_with(g_bytes_get_data(shell("gzip", rows(9999)), nullptr),
                                                    PFS_HEAD_SIZE));
}

TEST(a_failing_read_is_a_fault)
{
    GBytes *plain = JOIN(rows(99 * KIB), noise(150 * KIB));
    assert_faults_are_passed_on("x.Z", shell(COMPRESS(""), plain));
    assert_faults_are_passed_on("x.lz", shell("lzip -0", plain));
    assert_faults_are_passed_on("x.br", shell("brotli -cq 1", plain));
    assert_faults_are_passed_on("x.br", rows(150 * KIB));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_capital_z_is_compress),
        cmocka_unit_test(all_kinds_of_data_are_read),
        cmocka_unit_test(members_and_cleared_tables_are_points),
        cmocka_unit_test(lzip_is_verified),
        cmocka_unit_test(a_cut_in_compress_data_is_truncated_or_gives_its_start),
        cmocka_unit_test(brotli_is_damaged_once_it_has_shown_itself),
        cmocka_unit_test(what_is_only_named_like_brotli_is_never_damaged),
        cmocka_unit_test(brotli_can_tell_its_own_start_from_gzip),
        cmocka_unit_test(a_failing_read_is_a_fault),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
