/* The archives that libarchive unpacks: 7z, rar, and those that only `also=` opens. */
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
        {"x.rar", rar4("a", plain, "b", plain, "数", plain, NULL)},
        {"x.rar", rar5("a", plain, "b", plain, "数", plain, NULL)},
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
                                    rows(50 * KIB), NULL);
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
    assert_damage("x.rar", LITERAL("Rar!\x1a\x07\x01\0\0\0\0\0\x02\x04\0"), PFS_UNREADABLE_ENCRYPTED);
}

TEST(an_unknown_7z_method_is_unsupported)
{
    g_autoptr(Scanned) archive =
        open_archive("x.7z", shell("7z a -m0=Deflate64 o.7z in >/dev/null; cat o.7z", rows(999)));
    assert_member_damage(archive, "in", PFS_UNREADABLE_UNSUPPORTED);
}

TEST(ar_tables_are_not_members)
{
    GBytes *plain = rows(999);
    GBytes *packed =
        shell("cp in a-name-of-many-letters; ar rcD o.a in a-name-of-many-letters; cat o.a", plain);
    g_autoptr(Scanned) archive = open_archive("x.deb", packed);
    assert_int_equal(archive->members->len, 2);
    assert_member(archive, "a-name-of-many-letters", plain);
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
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
