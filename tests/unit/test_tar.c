/* Tar headers: the extensions, the volumes of a set, and damage that no checksum covers. */
#include "tests/unit/harness.h"

constexpr size_t RECORD = 512;

/* Runs Python statements that write a tar to `out`. `data` holds the input. */
static GBytes *
python_tar(const char *statements, GBytes *input)
{
    g_autofree char *program = g_strconcat(
        "import sys, tarfile\n"
        "data, out = open('in', 'rb').read(), sys.stdout.buffer\n"
        "def add(name, body=b'', type=b'0', size=None, patch={}, style=tarfile.USTAR_FORMAT):\n"
        "    info = tarfile.TarInfo(name)\n"
        "    info.type, info.size, info.linkname = type, size or len(body), 'a'\n"
        "    header = bytearray(info.tobuf(style))\n"
        "    for at, field in (patch | {148: b' ' * 8}).items(): header[at:at + len(field)] = field\n"
        "    header[148:155] = b'%06o\\0' % sum(header)\n"
        "    out.write(header + body + bytes(-len(body) % 512))\n"
        "def pax(records, type=b'x'):\n"
        "    out.write(tarfile.TarInfo._create_pax_generic_header(records, type, 'utf-8'))\n"
        "def octal(*numbers): return b''.join(b'%011o ' % n for n in numbers)\n",
        statements, nullptr);
    return python(program, input);
}

TEST(pax_headers_may_be_large_and_many)
{
    GBytes *plain = rows(999);
    GBytes *packed =
        python_tar("pax({'comment': 'one'}, b'g'); pax({'comment': 'x' * 2_000_000}, b'g')\n"
                   "pax({'GNU.dumpdir': 'Yname\\0' * 500_000, 'path': 'long', 'mtime': '-1.25'})\n"
                   "add('short', data); pax({'size': '999'}); add('b', data, size=1)",
                   plain);
    for (int gzipped = 0; gzipped < 2; gzipped++) {
        g_autoptr(Scanned) tar = open_archive("x.tar", gzipped ? shell("gzip -1", packed) : packed);
        assert_int_equal(tar->members->len, 2);
        assert_member(tar, "long", plain);
        assert_member(tar, "b", plain);
        assert_int_equal(find_member(tar, "long")->member.mtime.tv_sec, -2);
        assert_int_equal(find_member(tar, "long")->member.mtime.tv_nsec, 750000000);
    }
    assert_damage("x.tar", part(packed, 0, MIB), PFS_DAMAGE_TRUNCATED);
    assert_damage("x.tar", python_tar("pax({'path': 'x' * 2_000_000}); add('a')", plain),
                  PFS_UNREADABLE_LIMIT);
}

TEST(solaris_stores_its_holes_and_acls)
{
    GBytes *plain = JOIN(rows(RECORD), zeros(RECORD), noise(RECORD));
    g_autoptr(Scanned) tar = open_archive(
        "x.tar",
        python_tar("add('a', b'acl', b'A'); pax({'SUN.holesdata': ' 0 512 1024 1536'}, b'X'); add('a', data)",
                   plain));
    assert_int_equal(tar->members->len, 1);
    assert_int_equal(find_member(tar, "a")->member.extent_count, 0);
    assert_member(tar, "a", plain);
}

TEST(star_keeps_its_map_in_either_place)
{
    g_autoptr(Scanned) tar = open_archive(
        "x.tar",
        python_tar("add('old', data, b'S', patch={356: octal(512, 512), 452: octal(4096)})\n"
                   "add('new', octal(512, 512).ljust(512, b'\\0') + data, b'S', patch={452: octal(4096)})",
                   rows(RECORD)));
    for (size_t i = 0; i < 2; i++) {
        const PfsMember *member = &find_member(tar, i == 0 ? "old" : "new")->member;
        assert_int_equal(member->offset, (i == 0 ? 1 : 4) * RECORD);
        assert_int_equal(member->size, 4096);
        assert_int_equal(member->extent_count, 1);
    }
}

TEST(only_some_sizes_stand_for_data)
{
    GBytes *plain = rows(999);
    g_autoptr(Scanned) tar = open_archive(
        "x.tar",
        python_tar(
            "add('a', data, patch={124: b'\\x80' + (999).to_bytes(11, 'big'), 136: b'\\xff' * 12})\n"
            "add('link', type=b'1', size=999); add('d', type=b'5', size=4096); add('old/', type=b'\\0')\n"
            "add('dump', data, b'D'); pax({'comment': ''}); add('copy', data, b'1'); add('z', data, b'7')",
            plain));
    assert_int_equal(tar->members->len, 7);
    assert_member(tar, "a", plain);
    assert_member(tar, "z", plain);
    assert_int_equal(find_member(tar, "a")->member.mtime.tv_sec, -1);
    assert_int_equal(find_member(tar, "old/")->member.type, PFS_MEMBER_FOLDER);
    assert_string_equal(find_member(tar, "copy")->member.target, "a");
    assert_damage("x.tar", python_tar("add('a', patch={124: b'12x'})", plain), PFS_DAMAGE_FORMAT);
}

/* Flips each bit of the first pax header's records. */
static void
assert_flips_shorten_nothing(GBytes *packed, size_t name_length, uint64_t size)
{
    size_t end = RECORD + strlen((const char *)g_bytes_get_data(packed, nullptr) + RECORD);
    unsigned sound = 0;
    for (size_t bit = RECORD * 8; bit < end * 8; bit++) {
        g_autoptr(Scanned) tar = scan_bytes("x.tar", flipped(packed, bit));
        if (pfs_verdict_class(tar->index->verdict.kind) == PFS_CLASS_DAMAGED)
            continue;
        sound++;
        assert_int_equal(tar->members->len, 1);
        const PfsMember *member = &g_array_index(tar->members, Listed, 0).member;
        if (strlen(member->path) < name_length || member->size < size)
            fail_msg("bit %zu gives %s of %zu bytes", bit, member->path, (size_t)member->size);
    }
    assert_true(sound > 0); /* nothing can tell a flipped letter of a name */
}

TEST(a_flipped_bit_in_a_pax_header_cuts_no_name_and_shrinks_no_file)
{
    assert_flips_shorten_nothing(
        shell("n=$(printf 'a b=%0150d' 1); cp in \"$n\"; tar -cb1 -H pax \"$n\"", rows(9)), 154, 9);
    static const char *const versions[] = {"0.0", "0.1", "1.0"};
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
        g_autofree char *script =
            g_strconcat("truncate -s 99K sparse; cat in >>sparse; truncate -s 777777 sparse; "
                        "tar -cSb1 -H pax --sparse-version=",
                        versions[i], " sparse", nullptr);
        assert_flips_shorten_nothing(shell(script, rows(9)), 6, 777777);
    }
}

static Scanned *
open_volume(const char *options, int number, GBytes *plain)
{
    g_autofree char *script = g_strdup_printf("cp in b; cp in c; seq 9 >a; seq 9 >z; "
                                              "tar -cM -L 20 %s -f 1 -f 2 -f 3 -f 4 -f 5 a b c z; cat %d",
                                              options, number);
    return open_archive("x.tar", shell(script, plain));
}

TEST(a_member_that_lies_partly_in_another_volume_is_unreadable)
{
    GBytes *plain = rows(22 * KIB);
    GBytes *small = shell("seq 9", plain);
    static const char *const styles[] = {"-H gnu", "-H pax", "-H gnu -V set", "-H pax -V set"};
    for (size_t i = 0; i < G_N_ELEMENTS(styles); i++) {
        g_autoptr(Scanned) middle = open_volume(styles[i], 2, plain);
        assert_int_equal(middle->members->len, 2);
        assert_member_damage(middle, "b", PFS_UNREADABLE_UNSUPPORTED);
        assert_member_damage(middle, "c", PFS_UNREADABLE_UNSUPPORTED);
        g_autoptr(Scanned) last = open_volume(styles[i], 3, plain);
        assert_member_damage(last, "c", PFS_UNREADABLE_UNSUPPORTED);
        assert_member(last, "z", small);
        if (strstr(styles[i], "-V") == nullptr)
            continue;
        g_autoptr(Scanned) first = open_volume(styles[i], 1, plain);
        assert_member(first, "a", small);
        assert_member_damage(first, "b", PFS_UNREADABLE_UNSUPPORTED);
    }
    assert_damage("x.tar", shell("tar -cM -L 20 -f 1 -f 2 in; head -c 999 2", plain), PFS_DAMAGE_TRUNCATED);
}

TEST(a_volume_may_begin_inside_a_members_headers)
{
    for (size_t size = 19 * KIB; size > 17 * KIB; size -= RECORD) {
        g_autoptr(Scanned) tar = scan_bytes(
            "x.tar", shell("n=$(printf %0150d 1); seq 999 >$n; tar -cM -L 20 -f 1 -f 2 in $n 2>log; cat 2",
                           rows(size)));
        assert_in_range(pfs_verdict_class(tar->index->verdict.kind), PFS_CLASS_SOUND, PFS_CLASS_UNREADABLE);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pax_headers_may_be_large_and_many),
        cmocka_unit_test(solaris_stores_its_holes_and_acls),
        cmocka_unit_test(star_keeps_its_map_in_either_place),
        cmocka_unit_test(only_some_sizes_stand_for_data),
        cmocka_unit_test(a_flipped_bit_in_a_pax_header_cuts_no_name_and_shrinks_no_file),
        cmocka_unit_test(a_member_that_lies_partly_in_another_volume_is_unreadable),
        cmocka_unit_test(a_volume_may_begin_inside_a_members_headers),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
