/* What the scan does above the codecs: tar, wrapped archives, limits, text flags and character sets. */
#include "tests/unit/harness.h"

constexpr int RECORD = 512;

static GBytes *
tar_of(const char *name, GBytes *plain)
{
    g_autofree char *script = g_strdup_printf("cp in %s; tar -c -b1 %s", name, name);
    return shell(script, plain);
}

TEST(every_tar_dialect_is_read_in_every_codec)
{
    static const char *const writers[] = {
        "tar -c -H v7 in",       "tar -c -H ustar in | gzip -1", "tar -c -H pax in | zstd -c",
        "tar -c in | xz -0 -T2", "tar -c in | bzip2 -1",         "tar -c in | lz4 -c",
        "tar -c in | lzma -0",   "tar -c in | pigz -z",
    };
    GBytes *plain = rows(1200 * KIB);
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        g_autoptr(Scanned) tar = open_archive("x.tgz", shell(writers[i], plain));
        assert_member(tar, "in", plain);
    }
}

TEST(a_tar_may_end_between_members_alone)
{
    GBytes *whole = JOIN(without_last(tar_of("a", rows(600)), 2 * RECORD), tar_of("b", rows(10)));
    for (size_t size = RECORD / 4; size <= g_bytes_get_size(whole); size += RECORD / 4) {
        bool between = size == 3 * RECORD || size >= 5 * RECORD;
        assert_damage("x.tar", part(whole, 0, size), between ? PFS_SOUND : PFS_DAMAGE_TRUNCATED);
    }
    assert_damage("x.tar", flipped(whole, 3 * RECORD * 8), PFS_DAMAGE_FORMAT);
}

TEST(tars_follow_an_end_marker_and_junk_is_ignored)
{
    GBytes *plain = rows(999);
    g_autoptr(Scanned) tar = open_archive("x.tar", JOIN(tar_of("a", plain), tar_of("b", plain), rows(2000)));
    assert_int_equal(tar->members->len, 2);
    assert_member(tar, "b", plain);
    assert_damage("x.tar", JOIN(without_last(tar_of("a", plain), 1), LITERAL("\n")), PFS_SOUND);
    assert_damage("x.tgz", JOIN(shell("gzip", tar_of("a", plain)), rows(2000)), PFS_ODD_TRAILER);
    assert_damage("x.tgz", shell("gzip", plain), PFS_DAMAGE_FORMAT);
}

TEST(an_archive_inside_a_codec_needs_another_scan)
{
    g_autoptr(Scanned) twice = open_archive("x.tgz", shell("tar -cz in | xz -0", rows(99)));
    assert_int_equal(twice->index->header.content, PFS_CONTENT_WRAPPED);
    GBytes *zip = shell("zip -q o.zip in; cat o.zip", rows(99));
    assert_decodes("x.gz", shell("gzip", zip), zip);
    assert_damage("x.gz", zip, PFS_ODD_NOT_COMPRESSED);
}

TEST(output_is_limited)
{
    uint64_t usual = scan_max_size;
    scan_max_size = MIB;
    assert_decodes("x.zst", shell("zstd -c", zeros(MIB)), zeros(MIB));
    assert_damage("x.zst", shell("zstd -c", zeros(MIB + 1)), PFS_UNREADABLE_LIMIT);
    assert_damage("x.bz2", shell("bzip2 -1", rows(2 * MIB)), PFS_UNREADABLE_LIMIT);
    assert_damage("x.7z", shell("7z a -bso0 -mx1 o.7z in; cat o.7z", zeros(4 * MIB)), PFS_UNREADABLE_LIMIT);
    scan_max_size = usual;
}

static unsigned
flags_of(GBytes *plain)
{
    g_autoptr(Scanned) scanned = scan_bytes("x.gz", shell("gzip -1", plain));
    return scanned->index->header.flags;
}

TEST(text_is_described)
{
    assert_int_equal(flags_of(LITERAL("a")), 0);
    assert_int_equal(flags_of(LITERAL(PFS_BOM "a\n")), PFS_INDEX_HAS_BOM | PFS_INDEX_ENDS_IN_NEWLINE);
    assert_int_equal(flags_of(JOIN(rows(MIB), LITERAL("\na"))), 0);
}

static Scanned *
convert(GBytes *text)
{
    g_autoptr(PfsSource) source = pfs_source_from_bytes(g_bytes_ref(text));
    scan_options.charset = "GBK";
    return scan_source(source, &pfs_format_charset, false, nullptr);
}

TEST(characters_are_converted_across_buffers)
{
    GBytes *text = repeated(LITERAL("\xca\xfd\n"), 100000);
    g_autoptr(Scanned) whole = convert(text);
    assert_int_equal(whole->index->verdict.kind, PFS_SOUND);
    assert_same(keep(g_bytes_new(whole->output->data, whole->output->len)),
                repeated(LITERAL("数\n"), 100000));
    g_autoptr(Scanned) cut = convert(without_last(text, 2));
    assert_int_equal(cut->index->header.verdict, PFS_UNREADABLE_CHARSET);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tar_dialect_is_read_in_every_codec),
        cmocka_unit_test(a_tar_may_end_between_members_alone),
        cmocka_unit_test(tars_follow_an_end_marker_and_junk_is_ignored),
        cmocka_unit_test(an_archive_inside_a_codec_needs_another_scan),
        cmocka_unit_test(output_is_limited),
        cmocka_unit_test(text_is_described),
        cmocka_unit_test(characters_are_converted_across_buffers),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
