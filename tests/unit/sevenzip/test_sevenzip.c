/* 7z archives as 7-Zip writes them. */
#include "tests/unit/sevenzip/ordeals.h"

/* Packs the input under each of the names. */
static GBytes *
pack(const char *options, const char *names, GBytes *plain)
{
    g_autofree char *script = g_strdup_printf(
        "for name in %s; do cp in $name; done; 7z a -bso0 %s o.7z %s; cat o.7z", names, options, names);
    return shell(script, plain);
}

/* Bytes that are rich in the opcodes of calls and jumps, for every processor that has a filter. */
static GBytes *
program(size_t size)
{
    static const uint8_t common[] = {0,    0,    0,    0,    0xff, 0xe8, 0xe9, 0x0f,
                                     0x84, 0xeb, 0x94, 0x48, 0x40, 0xf0, 0xf8, 0x01};
    const uint8_t *random = g_bytes_get_data(noise(size), nullptr);
    uint8_t *data = g_malloc(size);
    for (size_t i = 0; i < size; i++)
        data[i] = random[i] % 8 == 0 ? random[size - 1 - i] : common[random[i] >> 4];
    return keep(g_bytes_new_take(data, size));
}

static int
forget_options([[maybe_unused]] void **state)
{
    scan_options.password = nullptr;
    scan_options.max_window = 2048 * MIB;
    return 0;
}

TEST(every_method_is_read)
{
    static const char *const options[] = {
        "-m0=Copy",
        "-m0=LZMA",
        "-m0=LZMA:eos",
        "-m0=LZMA2 -mhc=off",
        "-m0=PPMd",
        "-m0=BZip2",
        "-m0=Deflate",
        "-m0=Deflate64",
        "-mf=BCJ",
        "-mf=BCJ2",
        "-mf=ARM",
        "-mf=ARMT",
        "-mf=ARM64",
        "-mf=PPC",
        "-mf=SPARC",
        "-mf=IA64",
        "-mf=Delta:3",
        "-m0=Swap2 -m1=Copy",
        "-m0=Swap4 -m1=LZMA",
        "-m0=BCJ -m1=PPMd",
        "-m0=BCJ -m1=Copy",
        "-m0=Delta:2 -m1=ARM -m2=Deflate",
        "-m0=BZip2 -m1=BCJ",
        "-m0=PPMd -m1=LZMA",
        "-mf=BCJ2 -psecret -mhe",
        "-m0=PPMd -psecret",
        "-m0=Deflate -psecret",
    };
    GBytes *plain = program(140 * KIB + 3);
    scan_options.password = "secret";
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        g_autofree char *quick = g_strconcat("-mx1 ", options[i], nullptr);
        g_autoptr(Scanned) archive = open_archive("x.7z", pack(quick, "a", plain));
        assert_member(archive, "a", plain);
    }
}

TEST(a_program_may_end_in_any_part_of_a_call)
{
    GBytes *calls = repeated(LITERAL("\xe8\x01\0\0\0"), 9);
    for (size_t cut = 0; cut < 5; cut++) {
        GBytes *plain = without_last(calls, cut);
        g_autoptr(Scanned) split = open_archive("x.7z", pack("-mf=BCJ2", "a", plain));
        g_autoptr(Scanned) filtered = open_archive("x.7z", pack("-mf=BCJ -m1=LZMA", "a", plain));
        assert_member(split, "a", plain);
        assert_member(filtered, "a", plain);
    }
}

TEST(entries_keep_their_names_modes_and_times)
{
    g_autoptr(Scanned) archive = open_archive(
        "x.7z",
        shell("mkdir -m750 d; cp in '😀\\x'; chmod 604 😀*; touch -d @1234567890.5 😀*; ln -s ../in d/link; "
              ": >none; 7z a -bso0 -snl o.7z d none 😀*; cat o.7z",
              rows(99)));
    const PfsMember *file = &find_member(archive, "😀\\x")->member;
    assert_int_equal(file->mode, 0604);
    assert_int_equal(file->mtime.tv_sec, 1234567890);
    assert_int_equal(file->mtime.tv_nsec, 500000000);
    assert_int_equal(find_member(archive, "d")->member.type, PFS_MEMBER_FOLDER);
    assert_int_equal(find_member(archive, "d")->member.mode, 0750);
    assert_string_equal(find_member(archive, "d/link")->member.target, "../in");
    assert_member(archive, "none", zeros(0));
}

TEST(what_came_from_a_pipe_is_a_file)
{
    for (size_t size = 0; size <= 999; size += 999) {
        g_autoptr(Scanned) archive =
            open_archive("x.7z", shell("cat | 7z a -bso0 -sirows o.7z; cat o.7z", rows(size)));
        assert_member(archive, "rows", rows(size));
    }
}

TEST(an_archive_is_found_behind_a_program)
{
    GBytes *packed = pack("", "a", rows(999));
    /* The start header lies before, across and after the end of the first buffer. */
    for (size_t size = 64 * KIB - 50; size < 64 * KIB; size += 7) {
        GBytes *stub = JOIN(LITERAL("MZ7z\xbc\xaf\x27\x1c"), noise(size));
        g_autoptr(Scanned) archive = open_archive("x.7z", JOIN(stub, packed, LITERAL("a signature")));
        assert_member(archive, "a", rows(999));
    }
    assert_damage("x.7z", flipped(pack("-m0=Copy", "inner", packed), 0), PFS_DAMAGE_FORMAT);
    assert_damage("x.7z", JOIN(packed, packed), PFS_ODD_TRAILER);
    assert_damage("x.7z", JOIN(packed, zeros(99)), PFS_SOUND);
}

TEST(an_unfinished_start_header_is_made_up_for)
{
    GBytes *packed = pack("", "a b", rows(999));
    GBytes *unfinished = JOIN(part(packed, 0, 8), zeros(24), part(packed, 32, g_bytes_get_size(packed) - 32));
    g_autoptr(Scanned) archive = open_archive("x.7z", unfinished);
    assert_member(archive, "b", rows(999));
    assert_damage("x.7z", part(unfinished, 0, 200), PFS_DAMAGE_TRUNCATED);
}

TEST(a_bad_block_affects_only_its_members)
{
    GBytes *plain = rows(150 * KIB);
    GBytes *packed = shell("for name in a b c d e; do cp in $name; done; 7z a -bso0 -mx1 o.7z a b; "
                           "7z a -bso0 -psecret o.7z c; 7z a -bso0 -mx1 -m0=LZMA:lc=8 o.7z d; "
                           "7z a -bso0 -mx1 o.7z e; cat o.7z",
                           plain);
    g_autoptr(Scanned) archive = open_archive("x.7z", flipped(packed, 2000 * 8));
    assert_int_equal(pfs_verdict_class(find_member(archive, "a")->damage), PFS_CLASS_DAMAGED);
    assert_member_damage(archive, "b", PFS_DAMAGE_FORMAT);
    assert_member_damage(archive, "c", PFS_UNREADABLE_ENCRYPTED);
    assert_member_damage(archive, "d", PFS_UNREADABLE_UNSUPPORTED);
    assert_member(archive, "e", plain);
}

TEST(a_long_block_shares_no_chunk_with_the_next)
{
    g_autoptr(Scanned) archive = open_archive("x.7z", pack("-mx1 -ms=off", "a b c", rows(300 * KIB + 1)));
    uint64_t offset = find_member(archive, "c")->member.offset;
    PfsSpan span;
    assert_true(pfs_index_find_span(archive->index, offset - offset % PFS_CHUNK, &span, nullptr));
    assert_int_equal(span.start, offset);
    assert_int_equal(span.number, 2);
}

TEST(the_window_is_what_the_block_needs)
{
    GBytes *packed = shell("cat | 7z a -bso0 -mx1 -md=64m -sirows o.7z; cat o.7z", rows(200 * KIB));
    scan_options.max_window = 200 * KIB;
    g_autoptr(Scanned) fitting = open_archive("x.7z", packed);
    assert_member(fitting, "rows", rows(200 * KIB));
    scan_options.max_window--;
    g_autoptr(Scanned) refused = open_archive("x.7z", packed);
    assert_member_damage(refused, "rows", PFS_UNREADABLE_LIMIT);
    g_autoptr(Scanned) modelled = open_archive("x.7z", pack("-m0=PPMd", "a", rows(99 * KIB)));
    assert_member_damage(modelled, "a", PFS_UNREADABLE_LIMIT);
}

static bool
is_secret(const Scanned *archive)
{
    return (archive->index->header.flags & PFS_INDEX_SECRET) != 0;
}

TEST(a_wrong_password_is_never_damage)
{
    static const char *const options[] = {"-pgrüß", "-pgrüß -m0=Copy", "-pgrüß -m0=PPMd", "-pgrüß -m0=BZip2"};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        GBytes *packed = pack(options[i], "a b", rows(999));
        scan_options.password = "grüß";
        g_autoptr(Scanned) opened = open_archive("x.7z", packed);
        assert_member(opened, "b", rows(999));
        scan_options.password = "wrong";
        g_autoptr(Scanned) refused = open_archive("x.7z", packed);
        assert_member_damage(refused, "a", PFS_UNREADABLE_ENCRYPTED);
        assert_member_damage(refused, "b", PFS_UNREADABLE_ENCRYPTED);
        assert_true(is_secret(opened) && is_secret(refused));
    }
    assert_damage("x.7z", pack("-psecret -mhe", "a", rows(999)), PFS_UNREADABLE_ENCRYPTED);
}

TEST(damage_shows_once_the_password_has_proved_right)
{
    scan_options.password = "secret";
    g_autoptr(Scanned) archive =
        open_archive("x.7z", flipped(pack("-psecret -m0=Copy -ms=on", "a", rows(999)), 8 * 500));
    assert_member_damage(archive, "a", PFS_UNREADABLE_ENCRYPTED);
    GBytes *solid = shell("seq 99 >a; cp in b; 7z a -bso0 -psecret o.7z a b; cat o.7z", noise(9000));
    g_autoptr(Scanned) proved = open_archive("x.7z", flipped(solid, 8 * 5000));
    assert_int_equal(pfs_verdict_class(find_member(proved, "b")->damage), PFS_CLASS_DAMAGED);
}

TEST(encrypted_names_are_secret_even_without_data)
{
    scan_options.password = "secret";
    g_autoptr(Scanned) hidden = open_archive("x.7z", pack("-psecret -mhe", "a b", zeros(0)));
    assert_member(hidden, "b", zeros(0));
    assert_true(is_secret(hidden));
    g_autoptr(Scanned) open = open_archive("x.7z", pack("", "a", rows(99)));
    assert_false(is_secret(open));
}

TEST(cuts_flips_and_faults_are_noticed)
{
    static const char *const options[] = {"-ms=off -mhc=off", "-mf=BCJ2", "-m0=BCJ -m1=PPMd",
                                          "-m0=Deflate -ms=off", "-m0=BZip2"};
    GBytes *plain = program(1500);
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        GBytes *packed = pack(options[i], "a b", plain);
        assert_cuts_are_truncated("x.7z", packed);
        assert_flips_are_noticed("x.7z", packed, plain);
    }
    scan_options.password = "secret";
    assert_flips_are_noticed("x.7z", pack("-psecret -mhe", "a b", plain), plain);
    assert_faults_are_passed_on(
        "x.7z", JOIN(noise(70 * KIB), pack("-mx1 -mf=BCJ2 -psecret -mhe", "a", program(150 * KIB))));
    assert_faults_are_passed_on("x.7z", pack("-m0=PPMd", "a", noise(70 * KIB)));
}

#define CASE(name) cmocka_unit_test_setup(name, forget_options)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_method_is_read),
        CASE(a_program_may_end_in_any_part_of_a_call),
        CASE(entries_keep_their_names_modes_and_times),
        CASE(what_came_from_a_pipe_is_a_file),
        CASE(an_archive_is_found_behind_a_program),
        CASE(an_unfinished_start_header_is_made_up_for),
        CASE(a_bad_block_affects_only_its_members),
        CASE(a_long_block_shares_no_chunk_with_the_next),
        CASE(the_window_is_what_the_block_needs),
        CASE(a_wrong_password_is_never_damage),
        CASE(damage_shows_once_the_password_has_proved_right),
        CASE(encrypted_names_are_secret_even_without_data),
        CASE(cuts_flips_and_faults_are_noticed),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
