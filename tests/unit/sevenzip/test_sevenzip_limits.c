/* 7z directories that 7-Zip does not write, made byte by byte. */
#include "decode/deflate/inflate.h"
#include "tests/unit/harness.h"

#define COPY "\x01\x01\x00"
#define HUGE_NUMBER "\xff\0\0\0\0\0\0\0\x40"

static GBytes *
fixed(uint64_t value, size_t width)
{
    return keep(g_bytes_new(&(uint64_t){GUINT64_TO_LE(value)}, width));
}

static GBytes *
number(uint64_t value)
{
    return JOIN(LITERAL("\xff"), fixed(value, 8));
}

static GBytes *
crc_of(GBytes *bytes)
{
    return fixed(pfs_crc32(0, g_bytes_get_data(bytes, nullptr), g_bytes_get_size(bytes)), 4);
}

static GBytes *
sealed(GBytes *data, GBytes *directory)
{
    GBytes *place =
        JOIN(fixed(g_bytes_get_size(data), 8), fixed(g_bytes_get_size(directory), 8), crc_of(directory));
    return JOIN(LITERAL("7z\xbc\xaf\x27\x1c\0\4"), crc_of(place), place, data, directory);
}

/* An archive of `count` blocks that each hold `packed` and a member with no name. */
static GBytes *
archive_of(size_t count, GBytes *packed, GBytes *all_coders, GBytes *sizes)
{
    return sealed(repeated(packed, count),
                  JOIN(LITERAL("\x01\x04\x06\0"), number(count), LITERAL("\x09"),
                       repeated(number(g_bytes_get_size(packed)), count), LITERAL("\0\x07\x0b"),
                       number(count), zeros(1), all_coders, LITERAL("\x0c"), repeated(sizes, count),
                       LITERAL("\0\0\x05"), number(count), zeros(2)));
}

static void
assert_verdict_on_member(GBytes *packed, PfsVerdictKind kind)
{
    g_autoptr(Scanned) archive = open_archive("x.7z", packed);
    assert_member_damage(archive, "", kind);
}

TEST(the_methods_of_other_writers_are_read)
{
    GBytes *plain = rows(99 * KIB);
    GBytes *size = number(99 * KIB);
    g_autoptr(Scanned) zstd = open_archive(
        "x.7z", archive_of(1, shell("zstd -c", plain), LITERAL("\x01\x04\x04\xf7\x11\x01"), size));
    g_autoptr(Scanned) lz4 = open_archive(
        "x.7z", archive_of(1, shell("lz4 -c", plain), LITERAL("\x01\x04\x04\xf7\x11\x04"), size));
    assert_member(zstd, "", plain);
    assert_member(lz4, "", plain);
    assert_verdict_on_member(archive_of(1, plain, LITERAL("\x01\x01\x7f"), size), PFS_UNREADABLE_UNSUPPORTED);
}

TEST(a_block_that_ends_early_is_damaged_even_without_a_crc)
{
    assert_verdict_on_member(archive_of(1, rows(99), LITERAL(COPY), number(100)), PFS_DAMAGE_FORMAT);
}

TEST(sizes_past_the_limits_are_refused)
{
    assert_damage("x.7z", archive_of(1, rows(99), LITERAL(COPY), LITERAL(HUGE_NUMBER)), PFS_UNREADABLE_LIMIT);
    assert_verdict_on_member(
        archive_of(1, rows(99), LITERAL("\x02\x01\0\x01\0\x01\0"), LITERAL(HUGE_NUMBER "\x09")),
        PFS_UNREADABLE_LIMIT);
    assert_damage("x.7z", sealed(zeros(0), LITERAL("\x01\x05" HUGE_NUMBER "\0\0")), PFS_UNREADABLE_LIMIT);
    assert_damage(
        "x.7z",
        sealed(zeros(1), LITERAL("\x17\x06\0\x01\x09\x01\0\x07\x0b\x01\0" COPY "\x0c" HUGE_NUMBER "\0\0")),
        PFS_UNREADABLE_LIMIT);
}

TEST(lists_that_disagree_are_damage)
{
    GBytes *directories[] = {
        LITERAL("\x01\x05\x01\0\0"),                                       /* a member and no block */
        LITERAL("\x01\x04\x07\x0b" HUGE_NUMBER "\0" COPY "\0\0\0"),        /* too few blocks */
        LITERAL("\x01\x04\x07\x0b\x01\0" COPY "\x0c\x01\0\0\x05\x01\0\0"), /* no packed stream */
        LITERAL("\x01\x04\x06\0\x01\x09\x01\0\x07\x0b\x01\0" COPY
                "\x0c\x01\0\0\0"), /* a block and no member */
        /* The first of two members is larger than their block. */
        LITERAL("\x01\x04\x06\0\x01\x09\x01\0\x07\x0b\x01\0" COPY
                "\x0c\x01\0\x08\x0d\x02\x09\x05\0\0\x05\x02\0\0"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(directories); i++)
        assert_damage("x.7z", sealed(zeros(1), directories[i]), PFS_DAMAGE_FORMAT);
}

TEST(a_directory_that_holds_itself_is_refused)
{
    assert_damage("x.7z",
                  sealed(zeros(0), LITERAL("\x17\x06\0\x01\x09\x12\0\x07\x0b\x01\0" COPY "\x0c\x12\0\0")),
                  PFS_UNREADABLE_UNSUPPORTED);
}

static GBytes *
aes(unsigned power, unsigned salt)
{
    return JOIN(LITERAL("\x01\x24\x06\xf1\x07\x01\x03"), fixed(0x80 | power, 2), fixed(salt, 1));
}

TEST(costly_keys_are_refused)
{
    scan_options.password = "secret";
    assert_verdict_on_member(archive_of(1, noise(16), aes(1, 0), number(16)), PFS_UNREADABLE_ENCRYPTED);
    assert_verdict_on_member(archive_of(1, noise(16), aes(25, 0), number(16)), PFS_UNREADABLE_LIMIT);
    GBytes *alternating = repeated(JOIN(aes(24, 0), aes(24, 1)), 5);
    assert_verdict_on_member(archive_of(10, noise(16), alternating, number(16)), PFS_UNREADABLE_LIMIT);
    assert_verdict_on_member(archive_of(999, noise(16), repeated(aes(19, 0), 999), number(16)),
                             PFS_UNREADABLE_ENCRYPTED);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_methods_of_other_writers_are_read),
        cmocka_unit_test(a_block_that_ends_early_is_damaged_even_without_a_crc),
        cmocka_unit_test(sizes_past_the_limits_are_refused),
        cmocka_unit_test(lists_that_disagree_are_damage),
        cmocka_unit_test(a_directory_that_holds_itself_is_refused),
        cmocka_unit_test(costly_keys_are_refused),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
