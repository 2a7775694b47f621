/* 7z, rar, and the archives that only `also=` opens. */
#include "tests/unit/samples.h"

#define TREE "mkdir -p t/d; cd t; cp ../in big; echo alpha >数据; : >none; ln -s ../数据 d/link; "

TEST(trees_are_read_with_their_names)
{
    static const struct {
        const char *name;
        const char *writer;
    } cases[] = {
        {"x.7z", TREE "7z a -snl -mx1 ../o.7z * >/dev/null; cat ../o.7z"},
        {"x.7z", TREE "7z a -snl -ms=off -m0=PPMd ../o.7z * >/dev/null; cat ../o.7z"},
        {"x.cpio", TREE "bsdtar -cf - --format newc *"},
        {"x.initrd", TREE "bsdtar -cf - --format odc *"},
        {"x.cpio", TREE "bsdtar -cf - --format bin *"},
        {"x.iso", TREE "bsdtar -cf - --format iso9660 *"},
        {"x.jar", TREE "echo '#!/bin/sh'; zip -qry ../o.zip *; cat ../o.zip"},
    };
    GBytes *plain = rows(1500 * KIB);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Scanned) archive = open_archive(cases[i].name, shell(cases[i].writer, plain));
        assert_member(archive, "big", plain);
        assert_member(archive, "数据", LITERAL("alpha\n"));
        assert_member(archive, "none", zeros(0));
        assert_string_equal(find_member(archive, "d/link")->member.target, "../数据");
    }
}

TEST(a_bad_member_marks_itself_alone)
{
    GBytes *plain = rows(5000);
    const struct {
        const char *name;
        GBytes *packed;
    } cases[] = {
        {"x.7z", shell("cp in a; cp in b; cp in 数; 7z a -m0=Copy o.7z a b 数 >/dev/null; cat o.7z", plain)},
        {"x.rar", rar4("a", plain, "b", plain, "数", plain, nullptr)},
        {"x.rar", rar5("a", plain, "b", plain, "数", plain, nullptr)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Scanned) archive = open_archive(cases[i].name, flipped(cases[i].packed, 7000 * 8));
        assert_member(archive, "a", plain);
        assert_member_damage(archive, "b", PFS_DAMAGE_CHECKSUM);
        assert_member(archive, "数", plain);
        assert_true(find_member(archive, "数")->member.utf8);
    }
}

TEST(rar_members_start_at_points)
{
    GBytes *(*const writers[])(const char *, ...) = {rar4, rar5};
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        GBytes *packed = writers[i]("a", rows(99 * KIB), "none", zeros(0), "b", noise(70 * KIB), "c",
                                    rows(50 * KIB), nullptr);
        g_autoptr(Scanned) archive = open_archive("x.rar", packed);
        assert_in_range(archive->index->header.point_count, 2, 3);
        assert_true(spans_match(archive));
    }
}

TEST(encryption_is_reported)
{
    g_autoptr(Scanned) archive =
        open_archive("x.7z", shell("cp in b; 7z a -psecret o.7z in b >/dev/null; cat o.7z", rows(999)));
    assert_member_damage(archive, "in", PFS_UNREADABLE_ENCRYPTED);
    assert_member_damage(archive, "b", PFS_UNREADABLE_ENCRYPTED);
    assert_damage("x.7z", shell("7z a -psecret -mhe o.7z in >/dev/null; cat o.7z", rows(999)),
                  PFS_UNREADABLE_ENCRYPTED);
    assert_damage("x.rar", rar5_with(rar5(nullptr, nullptr), LITERAL("\x04\0"), zeros(0)),
                  PFS_UNREADABLE_ENCRYPTED);
}

TEST(an_unknown_7z_method_is_unsupported)
{
    GBytes *packed =
        python("import struct, sys, zlib\n"
               "data = bytearray(open('in', 'rb').read()); start = 32 + data[12] + data[13] * 256\n"
               "data[data.index(b'\\4\\1\\x08', start) + 2] = 0x7f\n"
               "data[28:32] = struct.pack('<I', zlib.crc32(data[start:]))\n"
               "data[8:12] = struct.pack('<I', zlib.crc32(data[12:32])); sys.stdout.buffer.write(data)",
               shell("7z a -bso0 -m0=Deflate -mhc=off o.7z in; cat o.7z", rows(999)));
    /* A reader may refuse the whole archive, or just the member. */
    g_autoptr(Scanned) archive = scan_bytes("x.7z", packed);
    if (archive->index->verdict.kind == PFS_SOUND)
        assert_member_damage(archive, "in", PFS_UNREADABLE_UNSUPPORTED);
    else
        assert_int_equal(archive->index->verdict.kind, PFS_UNREADABLE_UNSUPPORTED);
}

TEST(ar_tables_are_not_members)
{
    GBytes *plain = rows(999);
    GBytes *packed =
        shell("cp in a-name-of-many-letters; ar rcD o.a in a-name-of-many-letters; cat o.a", plain);
    g_autoptr(Scanned) archive = open_archive("x.deb", packed);
    assert_int_equal(archive->members->len, 2);
    assert_member(archive, "a-name-of-many-letters", plain);
    g_autoptr(Scanned) bsd =
        open_archive("x.ar", shell("cp in 'a name'; bsdtar -cf o --format arbsd 'a name' in; cat o", plain));
    assert_member(bsd, "a name", plain);
    assert_member(bsd, "in", plain);
    assert_damage("x.deb", without_last(packed, 1020), PFS_DAMAGE_TRUNCATED);
    assert_damage("x.deb", without_last(packed, 500), PFS_DAMAGE_TRUNCATED);
}

TEST(cpio_links_find_data_stored_with_the_last_name)
{
    g_autoptr(Scanned) archive =
        open_archive("x.cpio", shell("cp in a; ln a b; ln a c; bsdtar -cf - --format newc a b c", rows(99)));
    assert_member(archive, "c", rows(99));
    assert_string_equal(find_member(archive, "a")->member.target, "c");
    assert_string_equal(find_member(archive, "b")->member.target, "c");
}

TEST(a_rar_file_reference_links_to_its_data)
{
    /* A file `b` of 9 bytes without data, whose extra record of type 5 makes it a copy of `a`. */
    GBytes *copy = LITERAL("\x02\x03\x06\0"
                           "\0\x09\xa4\x83\x02\0\x01\x01"
                           "b"
                           "\x05\x05\x05\0\x01"
                           "a");
    g_autoptr(Scanned) archive =
        open_archive("x.rar", rar5_with(rar5("a", rows(9), nullptr), copy, zeros(0)));
    assert_int_equal(find_member(archive, "b")->member.type, PFS_MEMBER_HARD_LINK);
    assert_string_equal(find_member(archive, "b")->member.target, "a");
}

TEST(what_libarchive_refuses_is_damage_only_with_evidence)
{
    /* A file `b` whose 9 bytes claim to be compressed. */
    GBytes *packed = rar5_with(rar5("a", rows(9), nullptr),
                               LITERAL("\x02\x02\x09\0\x09\xa4\x83\x02\x80\x03\x01\x01"
                                       "b"),
                               noise(9));
    g_autoptr(Scanned) archive = open_archive("x.rar", packed);
    assert_member(archive, "a", rows(9));
    assert_member_damage(archive, "b", PFS_UNREADABLE_UNSUPPORTED);
    GBytes *refused =
        rar5_with(rar5("a", rows(9), nullptr), LITERAL("\x63\0\0"), zeros(0)); /* of an unknown type */
    assert_damage("x.rar", refused, PFS_UNREADABLE_UNSUPPORTED);
    assert_damage("x.rar", without_last(refused, 1), PFS_DAMAGE_TRUNCATED);
    assert_damage("x.rar", flipped(refused, offset_of(refused, "\x03\x63") * 8 + 9), PFS_DAMAGE_CHECKSUM);
}

TEST(a_rar_may_follow_a_program)
{
    GBytes *program = JOIN(LITERAL("MZ"), noise(999), LITERAL("Rar!\x1a\x07\0"), noise(99 * KIB));
    GBytes *(*const writers[])(const char *, ...) = {rar4, rar5};
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        g_autoptr(Scanned) archive =
            open_archive("x.rar", JOIN(program, writers[i]("a", rows(99 * KIB), "b", rows(9), nullptr)));
        assert_member(archive, "b", rows(9));
    }
}

TEST(a_cpio_loses_no_member_unnoticed)
{
    static const char *const styles[] = {"newc", "odc", "bin"};
    for (size_t i = 0; i < G_N_ELEMENTS(styles); i++) {
        g_autofree char *script =
            g_strdup_printf("cp in a; cp in b; bsdtar -cf o --format %s a in b; cat o", styles[i]);
        GBytes *packed = shell(script, rows(20));
        for (size_t bit = 0; bit < g_bytes_get_size(packed) * 8; bit++) {
            g_autoptr(Scanned) archive = scan_bytes("x.cpio", flipped(packed, bit));
            if (archive->index->verdict.kind == PFS_SOUND && archive->members->len < 3)
                fail_msg("%s has %u members with bit %zu flipped", styles[i], archive->members->len, bit);
        }
    }
}

TEST(cpio_members_keep_their_own_data_and_sums)
{
    GBytes *packed =
        python("import sys\nfor name, data, total in ('a', b'1234', 202), ('b', b'1234', 203), "
               "('TRAILER!!!', b'', 0):\n"
               "    fields = 0, 0o100644, 0, 0, 2, 0, len(data), 0, 0, 0, 0, len(name) + 1, total\n"
               "    head = b'070702' + b'%08x' * 13 % fields + name.encode() + b'\\0'\n"
               "    sys.stdout.buffer.write(head + bytes(-len(head) % 4) + data)",
               zeros(0));
    g_autoptr(Scanned) archive = open_archive("x.cpio", packed);
    assert_member(archive, "a", LITERAL("1234"));
    assert_member_damage(archive, "b", PFS_DAMAGE_CHECKSUM);
}

TEST(a_cut_iso_is_truncated)
{
    GBytes *packed =
        shell("cp in b; bsdtar -cf o --format iso9660 --options '!pad' in b; cat o", rows(99 * KIB));
    for (size_t size = 33 * KIB; size < g_bytes_get_size(packed) - 2 * KIB; size += 7 * KIB) {
        g_autoptr(Scanned) image = scan_bytes("x.iso", part(packed, 0, size));
        PfsVerdictKind kind = image->index->verdict.kind;
        /* A cut in the last member marks that alone. */
        if (kind == PFS_SOUND && image->members->len == 3)
            kind = g_array_index(image->members, Listed, 2).damage;
        assert_int_equal(kind, PFS_DAMAGE_TRUNCATED);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trees_are_read_with_their_names),
        cmocka_unit_test(a_bad_member_marks_itself_alone),
        cmocka_unit_test(rar_members_start_at_points),
        cmocka_unit_test(encryption_is_reported),
        cmocka_unit_test(an_unknown_7z_method_is_unsupported),
        cmocka_unit_test(ar_tables_are_not_members),
        cmocka_unit_test(cpio_links_find_data_stored_with_the_last_name),
        cmocka_unit_test(a_rar_file_reference_links_to_its_data),
        cmocka_unit_test(what_libarchive_refuses_is_damage_only_with_evidence),
        cmocka_unit_test(a_rar_may_follow_a_program),
        cmocka_unit_test(a_cpio_loses_no_member_unnoticed),
        cmocka_unit_test(cpio_members_keep_their_own_data_and_sums),
        cmocka_unit_test(a_cut_iso_is_truncated),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
