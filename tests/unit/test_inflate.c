/* The inflater, on raw streams: deflate against zlib, and Deflate64 against 7-Zip. */
#include "tests/unit/harness.h"

#include "tests/unit/against_zlib.h"
#include "tests/unit/random_deflate.h"

static unsigned
trials(unsigned usual)
{
    return g_strcmp0(g_getenv("PLAINFS_LONG"), "1") == 0 ? 50 * usual : usual;
}

static void
check_damaged_copies(GRand *random, GBytes *packed)
{
    int size = (int)g_bytes_get_size(packed);
    g_autoptr(GBytes) cut = g_bytes_new_from_bytes(packed, 0, g_rand_int_range(random, 0, size));
    assert_int_equal(check_against_zlib(cut, g_rand_int(random)), PFS_DAMAGE_TRUNCATED);
    for (int reach = 20; reach < 200000; reach *= 50) {
        uint8_t *copy = g_memdup2(g_bytes_get_data(packed, nullptr), size);
        copy[g_rand_int_range(random, 0, MIN(size, reach))] ^= 1 << g_rand_int_range(random, 0, 8);
        g_autoptr(GBytes) damaged = g_bytes_new_take(copy, size);
        check_against_zlib(damaged, g_rand_int(random));
    }
}

TEST(random_streams_decode_as_in_zlib)
{
    pieces_checked = 0;
    for (unsigned seed = 0; seed < trials(250); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GBytes) plain = nullptr;
        g_autoptr(GBytes) packed = random_deflate(random, false, &plain);
        assert_int_equal(check_against_zlib(packed, seed), PFS_SOUND);
        check_damaged_copies(random, packed);
    }
    assert_true(pieces_checked > 250);
}

TEST(what_packers_write_decodes_as_in_zlib)
{
    static const char *const writers[] = {"gzip -n9", "pigz -n1",   "pigz -nH",
                                          "pigz -nU", "igzip -n0c", "igzip -n3c"};
    GBytes *plain =
        JOIN(rows(700 * KIB), noise(70 * KIB), zeros(500 * KIB), repeated(rows(55), 999), rows(99 * KIB));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        GBytes *gzip = shell(writers[i], plain);
        GBytes *packed = part(gzip, 10, g_bytes_get_size(gzip) - 18);
        assert_int_equal(check_against_zlib(packed, i), PFS_SOUND);
        check_damaged_copies(random, packed);
    }
}

TEST(a_match_cannot_reach_before_the_stream)
{
    /* The literal "a", and a match at distance 1 or 2. */
    assert_decodes("x.deflate", LITERAL("\x78\x01\x4b\x04\x02\x00\x03\xce\x01\x85"), LITERAL("aaaa"));
    assert_damage("x.deflate", LITERAL("\x78\x01\x4b\x04\x42\x00\x03\xce\x01\x85"), PFS_DAMAGE_FORMAT);
    assert_damage("x.deflate", JOIN(LITERAL("\x78\x01\x4b\x04\x42\x00"), zeros(999)), PFS_DAMAGE_FORMAT);
}

/* 7-Zip never writes the long matches of Deflate64. */
TEST(random_deflate64_streams_decode)
{
    for (unsigned seed = 0; seed < trials(150); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GBytes) plain = nullptr;
        g_autoptr(GBytes) packed = random_deflate(random, true, &plain);
        PfsVerdictKind verdict;
        g_autoptr(GBytes) output = inflate_unevenly(pfs_deflate64_open, packed, seed, &verdict);
        assert_int_equal(verdict, PFS_SOUND);
        assert_same(output, plain);
    }
}

static GBytes *
deflate64_by_7zip(GBytes *plain)
{
    GBytes *zip = shell("7z a -bso0 -tzip -mm=Deflate64 -mx3 o.zip in; cat o.zip", plain);
    const uint8_t *header = g_bytes_get_data(zip, nullptr);
    assert_int_equal(pfs_little_endian(header + 8, 2), 9);
    return part(zip, 30 + pfs_little_endian(header + 26, 2) + pfs_little_endian(header + 28, 2),
                pfs_little_endian(header + 18, 4));
}

/* Checks every span too. */
static Scanned *
scan_deflate64(GBytes *packed)
{
    /* An index can only name a format from the table. */
    static const PfsFormat format = {.name = "gzip", .open = pfs_deflate64_open};
    g_autoptr(PfsSource) input = pfs_source_from_bytes(g_bytes_ref(packed));
    Scanned *scanned = scan_source(input, &format, false, nullptr);
    g_assert_no_error(scanned->fault);
    scanned->index->format = &format;
    assert_true(spans_match(scanned));
    return scanned;
}

TEST(deflate64_from_7zip_has_seek_points)
{
    /* Only a window of 64 KiB sees these repeats, and the states of the points among them do not pack. */
    GBytes *plain =
        JOIN(rows(3 * MIB), noise(MIB), repeated(noise(60 * KIB), 40), zeros(MIB), noise(2 * MIB));
    GBytes *packed = deflate64_by_7zip(plain);
    assert_true(g_bytes_get_size(packed) < 5 * MIB);
    g_autoptr(Scanned) scanned = scan_deflate64(packed);
    assert_int_equal(scanned->index->header.verdict, PFS_SOUND);
    assert_same(keep(g_bytes_new(scanned->output->data, scanned->output->len)), plain);
    assert_true(scanned->index->header.point_count >= 4);
}

TEST(damaged_deflate64_keeps_what_precedes_the_damage)
{
    GBytes *plain = repeated(JOIN(rows(1500), zeros(40 * KIB)), 2);
    GBytes *packed = deflate64_by_7zip(plain);
    unsigned rejected = 0;
    for (size_t at = 0; at < g_bytes_get_size(packed); at++) {
        g_autoptr(Scanned) cut = scan_deflate64(part(packed, 0, at));
        assert_int_equal(cut->index->header.verdict, PFS_DAMAGE_TRUNCATED);
        assert_memory_equal(cut->output->data, g_bytes_get_data(plain, nullptr), cut->output->len);

        /* The stream has no checksum, so a flipped bit may pass, but not harm what came before it. */
        g_autoptr(Scanned) changed = scan_deflate64(flipped(packed, at * 8 + at % 8));
        assert_true(changed->output->len >= cut->output->len);
        assert_memory_equal(changed->output->data, cut->output->data, cut->output->len);
        rejected += changed->index->header.verdict == PFS_DAMAGE_FORMAT;
    }
    assert_true(rejected > 0);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_streams_decode_as_in_zlib),
        cmocka_unit_test(what_packers_write_decodes_as_in_zlib),
        cmocka_unit_test(a_match_cannot_reach_before_the_stream),
        cmocka_unit_test(random_deflate64_streams_decode),
        cmocka_unit_test(deflate64_from_7zip_has_seek_points),
        cmocka_unit_test(damaged_deflate64_keeps_what_precedes_the_damage),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
