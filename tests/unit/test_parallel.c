/* A scan on several threads must find exactly what a scan on one does. */
#include "tests/unit/harness.h"

#include <stdatomic.h>

/* Stands in for a scheduler: it refuses some requests, and calls helpers away now and then. */
static struct {
    PfsHelpers helpers;
    atomic_uint refusals;   /* that are still to come */
    unsigned turns_to_stay; /* or 0 to stay for good */
    atomic_uint questions;
    atomic_uint recruited;
} fickle;

static bool
recruit_reluctantly([[maybe_unused]] PfsHelpers *self, void (*run)(void *data), void *data)
{
    if (fickle.refusals > 0) {
        fickle.refusals--;
        return false;
    }
    fickle.recruited++;
    return pfs_unshared_helpers.recruit(&pfs_unshared_helpers, run, data);
}

static bool
call_away_at_times([[maybe_unused]] PfsHelpers *self)
{
    return fickle.turns_to_stay > 0 && ++fickle.questions % fickle.turns_to_stay == 0;
}

static void
use_fickle_helpers(unsigned refusals, unsigned turns_to_stay)
{
    fickle.helpers = (PfsHelpers){recruit_reluctantly, call_away_at_times};
    fickle.refusals = refusals;
    fickle.turns_to_stay = turns_to_stay;
    fickle.recruited = 0;
    scan_options.helpers = &fickle.helpers;
}

static Scanned *
scan_on(unsigned threads, const char *name, GBytes *packed)
{
    scan_options.threads = threads;
    Scanned *scanned = scan_bytes(name, packed);
    g_assert_no_error(scanned->fault);
    return scanned;
}

static void
assert_threads_agree(const char *name, GBytes *packed)
{
    g_autoptr(Scanned) one = scan_on(1, name, packed);
    g_autoptr(Scanned) many = scan_on(3, name, packed);
    assert_int_equal(one->index->header.verdict, many->index->header.verdict);
    assert_int_equal(one->index->header.size, many->index->header.size);
    if (one->index->header.digest != many->index->header.digest)
        fail_msg("the bytes of %s depend on the number of threads", name);
    if (one->index->verdict.kind != PFS_SOUND)
        assert_string_equal(one->index->verdict.reason, many->index->verdict.reason);
}

/* A helper may come too late for a short scan on a busy machine, so it has several chances. */
static bool
decodes_ahead(const char *name, GBytes *packed)
{
    _Atomic uint64_t pieces = 0;
    scan_options.pieces_used = &pieces;
    for (int trial = 0; trial < 10 && pieces == 0; trial++)
        scanned_free(scan_on(3, name, packed));
    scan_options.pieces_used = nullptr;
    return pieces > 0;
}

TEST(verdicts_do_not_depend_on_threads)
{
    static const struct {
        const char *name;
        const char *writer;
        size_t size;
    } cases[] = {
        {"x.gz", "bgzip -l 1", 5 * MIB},
        {"x.gz", "split -b 900K --filter 'igzip -c'", 5 * MIB},
        {"x.zst", "split -b 500K --filter 'zstd -1c'", 6 * MIB},
        {"x.xz", "xz -0 -T2 --block-size=100K", 600 * KIB},
        {"x.xz", "xz -0 -T2 --block-size=1500K", 5 * MIB},
        {"x.bz2", "bzip2 -1", 500 * KIB},
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *name = cases[i].name;
        GBytes *plain = rows(cases[i].size);
        GBytes *packed = shell(cases[i].writer, plain);
        assert_true(decodes_ahead(name, packed));
        assert_decodes(name, packed, plain);
        assert_threads_agree(name, JOIN(packed, LITERAL("\n")));
        assert_threads_agree(name, JOIN(packed, zeros(9), rows(15)));
        assert_threads_agree(name, JOIN(packed, zeros(4), packed));
        for (int trial = 0, size = (int)g_bytes_get_size(packed); trial < 4; trial++) {
            assert_threads_agree(name, flipped(packed, g_rand_int_range(random, 0, size * 8)));
            assert_threads_agree(name, part(packed, 0, g_rand_int_range(random, 0, size)));
        }
    }
}

/* Past its first blocks a scan has two threads, and either may work out the checksum. */
TEST(long_streams_are_held_to_their_checksums)
{
    static const struct {
        const char *name;
        const char *writer;
    } cases[] = {{"x.gz", "pigz -0"}, {"x.deflate", "pigz -0z"}};
    GBytes *plain = rows(9 * MIB);
    scan_options.threads = 3;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GBytes *packed = shell(cases[i].writer, plain);
        assert_decodes(cases[i].name, JOIN(packed, packed), JOIN(plain, plain));
        for (size_t offset = 1000; offset < 9 * MIB; offset += 2 * MIB) {
            assert_damage(cases[i].name, flipped(packed, offset * 8), PFS_DAMAGE_CHECKSUM);
            assert_damage(cases[i].name, JOIN(packed, flipped(packed, offset * 8)), PFS_DAMAGE_CHECKSUM);
        }
    }

    GBytes *zip = shell("pigz -0K", plain);
    g_autoptr(Scanned) sound = open_archive("x.zip", zip);
    g_autoptr(Scanned) damaged = open_archive("x.zip", flipped(zip, (8 * MIB + 1000) * 8));
    assert_member(sound, "-", plain);
    assert_member_damage(damaged, "-", PFS_DAMAGE_CHECKSUM);
}

/* The first piece of a stream starts some megabytes into it. */
static GBytes *
long_text(void)
{
    static GBytes *text;
    if (text == nullptr)
        text = repeated(rows(MIB), 12);
    return text;
}

TEST(one_stream_is_decoded_in_pieces)
{
    static const char *const cases[][2] = {
        {"x.gz", "gzip -1"}, {"x.gz", "pigz -1"}, {"x.gz", "igzip -2 -c"}, {"x.deflate", "pigz -1z"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *name = cases[i][0];
        GBytes *packed = shell(cases[i][1], long_text());
        assert_true(decodes_ahead(name, packed));
        scan_options.threads = 1;
        uint64_t points = assert_decodes(name, packed, long_text());
        scan_options.threads = 2 + i;
        assert_true(assert_decodes(name, packed, long_text()) >= points * 9 / 10);
    }
}

TEST(a_zip_member_is_decoded_in_pieces)
{
    g_autoptr(Scanned) zip = open_archive("x.zip", shell("pigz -1K", long_text()));
    _Atomic uint64_t pieces = 0;
    scan_options.threads = 3;
    scan_options.pieces_used = &pieces;
    for (int trial = 0; trial < 10 && pieces == 0; trial++)
        assert_member(zip, "-", long_text());
    scan_options.pieces_used = nullptr;
    assert_true(pieces > 0);
}

TEST(damage_among_pieces_is_what_one_thread_finds)
{
    GBytes *packed = shell("pigz -1", long_text());
    int size = (int)g_bytes_get_size(packed);
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int trial = 0; trial < 6; trial++) {
        size_t at = g_rand_int_range(random, size * 2 / 3, size - 100 * (int)KIB);
        uint8_t *copy = g_memdup2(g_bytes_get_data(packed, nullptr), size);
        /* A few wrong bytes only fail the checksum, and many lead to an invalid block. */
        size_t wrong = trial % 3 == 1 ? 1 : 100 * KIB;
        memcpy(copy + at, g_bytes_get_data(noise(wrong), nullptr), wrong);
        g_autoptr(GBytes) damaged = g_bytes_new_take(copy, trial % 3 == 0 ? at : (size_t)size);
        assert_threads_agree("x.gz", damaged);
    }
}

TEST(pieces_cope_with_changes_in_a_stream)
{
    /* A gzip file is stored as it is, and its blocks look like the outer stream's. */
    GBytes *decoy = shell("pigz -1", rows(2 * MIB));
    GBytes *text = part(long_text(), 0, 7 * MIB);
    GBytes *plain = JOIN(text, decoy, text, zeros(12 * MIB), text, noise(MIB), text);
    GBytes *packed = shell("pigz -1 -b 4096", plain);
    scan_options.threads = 4;
    assert_decodes("x.gz", packed, plain);

    GBytes *member = shell("pigz -1", text);
    assert_decodes("x.gz", JOIN(member, shell("igzip -0 -c", text), member, member), repeated(text, 4));
}

TEST(helpers_may_be_refused_or_called_away)
{
    static const char *const writers[] = {"bgzip -l 1", "pigz -0", "pigz -1"};
    GBytes *plain = long_text();
    scan_options.threads = 3;
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        GBytes *packed = shell(writers[i], plain);
        use_fickle_helpers(UINT_MAX, 0);
        assert_decodes("x.gz", packed, plain);
        assert_false(i == 0 && decodes_ahead("x.gz", packed));

        use_fickle_helpers(1, 0);
        assert_decodes("x.gz", packed, plain);
        assert_true(fickle.recruited > 0);

        use_fickle_helpers(0, 2);
        assert_decodes("x.gz", packed, plain);
    }
    scan_options.helpers = &pfs_unshared_helpers;
}

static bool
count_and_do_nothing(void *turns)
{
    ++*(atomic_uint *)turns;
    return false;
}

TEST(a_crew_keeps_to_its_size_and_replaces_those_who_leave)
{
    atomic_uint turns = 0;
    PfsChore chore = {.work = count_and_do_nothing, .data = &turns};
    use_fickle_helpers(0, 0);
    PfsCrew *crew = pfs_crew_new(&fickle.helpers, 2);
    assert_true(pfs_crew_call(crew, 9));
    assert_int_equal(fickle.recruited, 2);
    pfs_crew_free(crew);

    use_fickle_helpers(0, 1);
    crew = pfs_crew_new(&fickle.helpers, 1);
    pfs_crew_add(crew, &chore);
    for (int call = 0; call < 100000 && fickle.recruited < 3; call++, g_usleep(100))
        pfs_crew_call(crew, 1);
    pfs_crew_withdraw(crew, &chore);
    pfs_crew_free(crew);
    assert_int_equal(fickle.recruited, 3);
    assert_int_equal(turns, 0);
    scan_options.helpers = &pfs_unshared_helpers;
}

TEST(members_stored_inside_members_are_not_taken_for_real)
{
    GBytes *inner = shell("bgzip -l 1", rows(6 * MIB));
    GBytes *packed = shell("split -b 400K --filter 'pigz -0'", inner);
    scan_options.threads = 3;
    assert_decodes("x.gz", packed, inner);
}

/* A block's header has a map of the bytes that it uses, in which these spell out the mark of a block. */
TEST(a_bzip2_mark_by_chance_does_no_harm)
{
    GByteArray *alphabet = g_byte_array_new();
    for (uint8_t byte = 0; byte < 48; byte++) {
        if ((UINT64_C(0x314159265359) >> (47 - byte) & 1) != 0)
            g_byte_array_append(alphabet, &byte, 1);
    }
    size_t size;
    uint8_t *text = g_bytes_unref_to_data(g_bytes_ref(noise(500 * KIB)), &size);
    for (size_t i = 0, letter = 0; i < size; i++) {
        letter = (letter + 1 + text[i] % (alphabet->len - 1)) % alphabet->len; /* a run would add a byte */
        text[i] = alphabet->data[letter];
    }
    g_byte_array_unref(alphabet);
    GBytes *plain = keep(g_bytes_new_take(text, size));
    scan_options.threads = 3;
    assert_in_range(assert_decodes("x.bz2", shell("bzip2 -1", plain), plain), 4, 5);
}

TEST(parts_too_large_for_a_piece_are_decoded_in_place)
{
    GBytes *plain = JOIN(rows(300 * KIB), zeros(20 * MIB), rows(300 * KIB));
    scan_options.threads = 3;
    assert_decodes("x.bz2", shell("bzip2 -3", plain), plain);
}

static uint64_t spare_memory;

static void
lend_freely([[maybe_unused]] PfsLender *self, PfsLoan *loan, uint64_t size)
{
    loan->size = size;
}

static bool
take_spare([[maybe_unused]] PfsLender *self, uint64_t size)
{
    bool has_room = size <= spare_memory;
    spare_memory -= has_room ? size : 0;
    return has_room;
}

static void
return_spare([[maybe_unused]] PfsLender *self, uint64_t size)
{
    spare_memory += size;
}

TEST(no_threads_start_without_memory_or_work)
{
    assert_false(decodes_ahead("x.gz", shell("bgzip", rows(500 * KIB))));
    assert_false(decodes_ahead("x.bz2", shell("bzip2", rows(500 * KIB))));

    GBytes *packed = shell("bzip2 -1", rows(500 * KIB));
    GBytes *stream = shell("pigz -1", long_text());
    for (uint64_t budget = MIB; budget <= 64 * MIB; budget *= 64) {
        PfsLender lender = {lend_freely, take_spare, return_spare};
        scan_options.lender = &lender;
        spare_memory = budget;
        assert_int_equal(decodes_ahead("x.bz2", packed), budget > MIB);
        assert_int_equal(decodes_ahead("x.bz2", packed), budget > MIB); /* the loan was repaid */
        assert_int_equal(decodes_ahead("x.gz", stream), budget > MIB);
        scan_options.lender = nullptr;
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(verdicts_do_not_depend_on_threads),
        cmocka_unit_test(long_streams_are_held_to_their_checksums),
        cmocka_unit_test(one_stream_is_decoded_in_pieces),
        cmocka_unit_test(a_zip_member_is_decoded_in_pieces),
        cmocka_unit_test(damage_among_pieces_is_what_one_thread_finds),
        cmocka_unit_test(pieces_cope_with_changes_in_a_stream),
        cmocka_unit_test(helpers_may_be_refused_or_called_away),
        cmocka_unit_test(a_crew_keeps_to_its_size_and_replaces_those_who_leave),
        cmocka_unit_test(members_stored_inside_members_are_not_taken_for_real),
        cmocka_unit_test(a_bzip2_mark_by_chance_does_no_harm),
        cmocka_unit_test(parts_too_large_for_a_piece_are_decoded_in_place),
        cmocka_unit_test(no_threads_start_without_memory_or_work),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
