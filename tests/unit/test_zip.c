/* The zip directory and its members. */
#include "decode/container/zip_format.h"
#include "tests/unit/harness.h"

/* Runs Python statements that add members to the ZipFile `z`; `data` holds the input. */
static GBytes *
python_zip(const char *statements, GBytes *input)
{
    g_autofree char *program =
        g_strconcat("import io, struct, sys, zlib\nfrom zipfile import *\n"
                    "data = open('in', 'rb').read()\nz = ZipFile(o := io.BytesIO(), 'w')\n",
                    statements, "\nz.close(); sys.stdout.buffer.write(o.getvalue())", nullptr);
    return python(program, input);
}

static GBytes *
seven_zip(const char *options, GBytes *input)
{
    g_autofree char *script = g_strdup_printf("7z a %s o.zip in >/dev/null; cat o.zip", options);
    return shell(script, input);
}

TEST(every_writer_and_method_is_read)
{
    static const char *const writers[] = {
        "zip -q o.zip in; cat o.zip",
        "zip -q0 o.zip in; cat o.zip",
        "zip -q -fz o.zip in; cat o.zip",
        "zip -q - in | cat",
        "zip -q -Z bzip2 o.zip in; cat o.zip",
        "bsdtar -cf - --format zip --options zip64 in",
        "zip -q o.zip in; echo 'a comment' | zip -qz o.zip; cat o.zip",
        "zip -q o.zip in; echo '#!/bin/sh'; cat o.zip",
        "zip -q -fz o.zip in; echo '#!/bin/sh'; cat o.zip",
        "zip -q o.zip in; cat in o.zip >p.zip; zip -qA p.zip; cat p.zip",
    };
    GBytes *plain = rows(400 * KIB);
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        g_autoptr(Scanned) zip = open_archive("x.zip", shell(writers[i], plain));
        assert_member(zip, "in", plain);
    }
    static const char *const methods[] = {"-mm=LZMA -mx1", "-mm=LZMA:eos=off:d=100000b", "-mm=PPMd",
                                          "-mm=xz -mx1"};
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        g_autoptr(Scanned) zip = open_archive("x.zip", seven_zip(methods[i], plain));
        assert_member(zip, "in", plain);
    }
}

TEST(large_members_have_points)
{
    GBytes *plain = rows(4 * MIB);
    g_autoptr(Scanned) zip = open_archive(
        "x.zip",
        python_zip("z.writestr('stored', data); z.writestr('deflated', data, ZIP_DEFLATED, 1)", plain));
    for (size_t i = 0; i < 2; i++) {
        const char *path = i == 0 ? "stored" : "deflated";
        g_autoptr(Scanned) member = scan_member(zip, find_member(zip, path));
        assert_in_range(member->index->header.point_count, 4, 128);
        assert_member(zip, path, plain);
    }
}

TEST(more_members_than_sixteen_bits_count)
{
    g_autoptr(Scanned) zip = open_archive(
        "x.zip", python_zip("for n in range(66000): z.writestr(ZipInfo(str(n)), str(n))", zeros(0)));
    assert_int_equal(zip->members->len, 66000);
    assert_member(zip, "65999", LITERAL("65999"));

    g_autoptr(Scanned) empty = open_archive("x.zip", python_zip("", zeros(0)));
    assert_int_equal(empty->members->len, 0);
}

TEST(types_modes_and_times_are_kept)
{
    g_autoptr(Scanned) zip = open_archive(
        "x.zip", shell("mkdir d; ln -s ../in d/link; : >none; chmod 751 in; touch -d @1000000001 in; "
                       "zip -qry o.zip in d; touch -d @1000000002 none; zip -qX o.zip none; cat o.zip",
                       rows(10)));
    assert_int_equal(find_member(zip, "in")->member.mode, 0751);
    assert_int_equal(find_member(zip, "in")->member.mtime.tv_sec, 1000000001);
    assert_int_equal(find_member(zip, "none")->member.mtime.tv_sec, 1000000002);
    assert_int_equal(find_member(zip, "d/")->member.type, PFS_MEMBER_FOLDER);
    assert_int_equal(find_member(zip, "d/link")->member.type, PFS_MEMBER_SYMLINK);
    assert_string_equal(find_member(zip, "d/link")->member.target, "../in");
    assert_member(zip, "none", zeros(0));
}

TEST(windows_names_come_out_right)
{
    GBytes *packed = python_zip(
        "class Raw(ZipInfo):\n"
        "    def _encodeFilenameFlags(self): return self.raw, 0\n"
        "def add(raw, host=0, path=None, of=None):\n"
        "    i = Raw('x'); i.raw = raw; i.create_system = host\n"
        "    if path: i.extra = struct.pack('<HHBI', 0x7075, 5 + len(path), 1, zlib.crc32(of)) + path\n"
        "    z.writestr(i, data)\n"
        "z.writestr('数据', data)\n"
        "add(b'a\\\\b'); add(b'c\\\\d', 3); add('表\\\\表'.encode('cp932'))\n"
        "add(b'caf?', 0, 'café'.encode(), b'caf?'); add(b'renamed', 0, b'stale', b'old')",
        rows(10));
    g_autoptr(Scanned) zip = open_archive("x.zip", packed);
    assert_true(find_member(zip, "数据")->member.utf8);
    assert_true(find_member(zip, "café")->member.utf8);
    assert_false(find_member(zip, "renamed")->member.utf8);
    assert_false(find_member(zip, "\x95\\/\x95\\")->member.utf8);
    assert_member(zip, "a/b", rows(10));
    assert_member(zip, "c\\d", rows(10));
}

TEST(encrypted_members_need_the_password)
{
    static const char *const writers[] = {
        "zip -q -P secret o.zip in; cat o.zip",
        "zip -q0 -P secret o.zip in; cat o.zip",
        "7z a -psecret -mem=AES256 o.zip in >/dev/null; cat o.zip",
        "7z a -psecret -mem=AES128 -mm=Copy o.zip in >/dev/null; cat o.zip",
        "bsdtar -cf - --format zip --options encryption=aes256 --passphrase secret in",
    };
    GBytes *plain = rows(300 * KIB);
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        g_autoptr(Scanned) zip = open_archive("x.zip", shell(writers[i], plain));
        scan_options.password = "secret";
        assert_member(zip, "in", plain);
        g_autoptr(Scanned) member = scan_member(zip, find_member(zip, "in"));
        assert_true(member->index->header.flags & PFS_INDEX_SECRET);

        scan_options.password = "wrong";
        assert_member_damage(zip, "in", PFS_UNREADABLE_ENCRYPTED);
        scan_options.password = nullptr;
        assert_member_damage(zip, "in", PFS_UNREADABLE_ENCRYPTED);
    }
}

TEST(a_wrong_password_that_passes_the_first_check_is_still_encrypted)
{
    g_autoptr(Scanned) zip = open_archive("x.zip", shell("zip -q -P secret o.zip in; cat o.zip", rows(999)));
    for (int number = 0; number < 2000; number++) {
        g_autofree char *password = g_strdup_printf("%d", number);
        scan_options.password = password;
        assert_member_damage(zip, "in", PFS_UNREADABLE_ENCRYPTED);
    }
    scan_options.password = nullptr;
}

TEST(a_member_that_declares_too_much_is_refused_unread)
{
    g_autoptr(Scanned) zip = open_archive(
        "x.zip", python_zip("z.writestr('a', data); z.filelist[0].file_size = 1 << 30", rows(MIB)));
    g_autoptr(Scanned) member = scan_member(zip, find_member(zip, "a"));
    assert_int_equal(member->index->header.verdict, PFS_UNREADABLE_LIMIT);
    assert_int_equal(member->output->len, 0);
}

TEST(a_stale_errno_does_not_end_the_process)
{
    GBytes *packed = shell("cp in abc; 7z a -bso0 -mm=PPMd o.zip abc; cat o.zip", rows(999));
    size_t name_end = 33 * 8;
    g_autoptr(Scanned) zip = open_archive("x.zip", flipped(packed, name_end - 1)); /* half a character */
    errno = ENOMEM;
    assert_member(zip, "abc", rows(999));
}

TEST(an_unreadable_method_is_named)
{
    g_autoptr(Scanned) zip = open_archive(
        "x.zip", python_zip("z.writestr('in', data); z.filelist[0].compress_type = 97", rows(99)));
    g_autoptr(Scanned) member = scan_member(zip, find_member(zip, "in"));
    assert_int_equal(member->index->header.verdict, PFS_UNREADABLE_UNSUPPORTED);
    assert_non_null(strstr(member->index->verdict.reason, "WavPack"));
}

TEST(a_bad_member_marks_itself_alone)
{
    GBytes *plain = rows(1000);
    GBytes *packed =
        python_zip("for name in 'abcd': z.writestr(name, data)\nz.getinfo('c').file_size += 1", plain);
    g_autoptr(Scanned) zip = open_archive("x.zip", flipped(flipped(packed, 0), 1500 * 8));
    assert_member_damage(zip, "a", PFS_DAMAGE_FORMAT);
    assert_member_damage(zip, "b", PFS_DAMAGE_CHECKSUM);
    assert_member_damage(zip, "c", PFS_DAMAGE_CHECKSUM);
    assert_member(zip, "d", plain);
}

TEST(overlapping_members_are_refused)
{
    assert_damage("x.zip", python_zip("z.writestr('a', data); z.filelist *= 3", rows(99)),
                  PFS_UNREADABLE_LIMIT);
    assert_damage(
        "x.zip",
        python_zip("z.writestr('a', data); z.writestr('b', data); z.filelist[0].compress_size += 50",
                   rows(99)),
        PFS_UNREADABLE_LIMIT);
}

TEST(a_cut_zip_is_not_taken_for_one_stored_in_it)
{
    GBytes *inner = python_zip("z.writestr('a', data)", rows(99));
    assert_damage("x.zip", without_last(python_zip("z.writestr('in.zip', data)", inner), 30),
                  PFS_DAMAGE_TRUNCATED);
}

TEST(lzma_members_may_be_empty_or_piped)
{
    GBytes *plain = rows(99 * KIB);
    GBytes *packed = shell("python3 -c \"import sys, zipfile\n"
                           "with zipfile.ZipFile(sys.stdout.buffer, 'w', zipfile.ZIP_LZMA) as z:\n"
                           "    z.write('in'); z.writestr('none', '')\" | cat",
                           plain);
    g_autoptr(Scanned) piped = open_archive("x.zip", packed);
    assert_member(piped, "in", plain);
    assert_member(piped, "none", zeros(0));
    g_autoptr(Scanned) zip = open_archive("x.zip", python_zip("z.writestr('none', '', ZIP_LZMA)", plain));
    assert_member(zip, "none", zeros(0));
}

TEST(the_crc_decides_whatever_follows_a_codecs_stream)
{
    GBytes *plain = rows(999);
    g_autoptr(Scanned) zip = open_archive(
        "x.zip", python_zip("import bz2\nfor name, crc in ('right', zlib.crc32(data)), ('wrong', 1):\n"
                            "    z.writestr(name, bz2.compress(data) + b'tail'); i = z.getinfo(name)\n"
                            "    i.compress_type, i.CRC, i.file_size = ZIP_BZIP2, crc, len(data)",
                            plain));
    assert_member(zip, "right", plain);
    assert_member_damage(zip, "wrong", PFS_DAMAGE_CHECKSUM);
}

/* Zeros in the first member push all else 4 GiB on, and no number in the zip shows it. */
TEST(offsets_and_sizes_may_have_wrapped)
{
    const uint64_t wrap = (uint64_t)4 << 30;
    GBytes *plain = rows(999);
    GBytes *packed = python_zip("for name in 'abc': z.writestr(name, data)", plain);
    g_autoptr(PfsSource) small = pfs_source_from_bytes(g_bytes_ref(packed));
    PfsJoin *join = pfs_join_new();
    pfs_join_add(join, small, 0, 500);
    pfs_join_add(join, nullptr, 0, wrap);
    pfs_join_add(join, small, 500, small->size - 500);
    g_autoptr(PfsSource) large = pfs_join_finish(join);
    g_autoptr(Scanned) zip = scan_named("x.zip", large);
    assert_int_equal(zip->index->verdict.kind, PFS_SOUND);
    assert_member(zip, "b", plain);
    assert_member(zip, "c", plain);
    const PfsZipMember *first = g_bytes_get_data(find_member(zip, "a")->parameters, nullptr);
    assert_int_equal(first->packed_size, wrap + 999);
    assert_int_equal(first->size, wrap + 999);
}

/* It inflates 4 GiB, so only PLAINFS_LONG=1 reads it whole. */
TEST(a_deflated_size_may_have_wrapped)
{
    const bool whole = g_strcmp0(g_getenv("PLAINFS_LONG"), "1") == 0;
    GBytes *packed =
        python_zip("c = zlib.compressobj(9, 8, -15); block = c.compress(data) + c.flush(zlib.Z_FULL_FLUSH)\n"
                   "z.writestr('a', block * 4097 + c.flush()); i = z.filelist[0]\n"
                   "i.compress_type, i.file_size, i.CRC = 8, len(data), 0xc6a48b28",
                   zeros(MIB));
    g_autoptr(Scanned) zip = open_archive("x.zip", packed);
    const Listed *listed = find_member(zip, "a");
    g_autoptr(PfsSource) input =
        pfs_source_slice(zip->setup.input, listed->member.offset, listed->member.size);
    PfsDecoderSetup setup = {.input = input, .options = &scan_options, .parameters = listed->parameters};
    g_autoptr(PfsDecoder) decoder = listed->member.encoding->open(&setup, nullptr);
    g_autofree void *buffer = g_malloc(MIB);
    for (size_t count; !decoder->ended && (whole || decoder->output < 3 * MIB);)
        assert_true(pfs_decoder_read(decoder, buffer, MIB, &count, nullptr));
    assert_int_equal(decoder->output, (whole ? 4097 : 3) * (uint64_t)MIB);
}

TEST(a_miscounted_directory_is_found_and_joined_zips_are_unsupported)
{
    GBytes *plain = rows(999);
    static const char *const fields[] = {"-10", "-6"}; /* its size and its offset */
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_autofree char *statements =
            g_strdup_printf("z.writestr('a', data); z.close(); o.getbuffer()[%s] -= 4", fields[i]);
        g_autoptr(Scanned) zip = open_archive("x.zip", python_zip(statements, plain));
        assert_member(zip, "a", plain);
    }
    assert_damage("x.zip", repeated(python_zip("z.writestr('a', data)", plain), 2),
                  PFS_UNREADABLE_UNSUPPORTED);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_writer_and_method_is_read),
        cmocka_unit_test(large_members_have_points),
        cmocka_unit_test(more_members_than_sixteen_bits_count),
        cmocka_unit_test(types_modes_and_times_are_kept),
        cmocka_unit_test(windows_names_come_out_right),
        cmocka_unit_test(encrypted_members_need_the_password),
        cmocka_unit_test(a_wrong_password_that_passes_the_first_check_is_still_encrypted),
        cmocka_unit_test(a_member_that_declares_too_much_is_refused_unread),
        cmocka_unit_test(a_stale_errno_does_not_end_the_process),
        cmocka_unit_test(an_unreadable_method_is_named),
        cmocka_unit_test(a_bad_member_marks_itself_alone),
        cmocka_unit_test(overlapping_members_are_refused),
        cmocka_unit_test(a_cut_zip_is_not_taken_for_one_stored_in_it),
        cmocka_unit_test(lzma_members_may_be_empty_or_piped),
        cmocka_unit_test(the_crc_decides_whatever_follows_a_codecs_stream),
        cmocka_unit_test(offsets_and_sizes_may_have_wrapped),
        cmocka_unit_test(a_deflated_size_may_have_wrapped),
        cmocka_unit_test(a_miscounted_directory_is_found_and_joined_zips_are_unsupported),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
