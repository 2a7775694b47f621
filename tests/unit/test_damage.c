/* Every format under cuts, flipped bits and failing reads. PLAINFS_LONG=1 flips 10,000 bits of each. */
#include "tests/unit/samples.h"

typedef struct {
    const char *name;
    GBytes *packed;
    bool checksummed;
    size_t sound_cuts; /* how many shorter lengths make a whole file */
} Sample;

constexpr int PLAIN_SIZE = 3000;
constexpr int BGZF_END_MARKER = 28;
#define TWO_MEMBERS "cp in a; cp in b; "

static GBytes *plain;
static GArray *samples;

static void
add_sample(const char *name, GBytes *packed, bool checksummed, size_t sound_cuts)
{
    Sample sample = {name, packed, checksummed, sound_cuts};
    g_array_append_val(samples, sample);
}

static int
make_samples([[maybe_unused]] void **state)
{
    static const char *const checksummed[][2] = {
        {"x.gz", "gzip"},
        {"x.zst", "zstd -c"},
        {"x.xz", "xz -0 -T2 --block-size=1000"},
        {"x.bz2", "bzip2"},
        {"x.lz4", "lz4 -c"},
        {"x.deflate", "pigz -z"},
        {"x.tar.gz", TWO_MEMBERS "tar -cz a b"},
        {"x.tar.zst", TWO_MEMBERS "tar -c a b | zstd -c"},
        {"x.zip", TWO_MEMBERS "zip -q o.zip a; zip -q0 o.zip b; cat o.zip"},
        {"x.zip", TWO_MEMBERS "zip -q -fz -Z bzip2 o.zip a b; cat o.zip"},
        {"x.zip", TWO_MEMBERS "7z a -mm=LZMA o.zip a -bso0; 7z a -psecret o.zip b -bso0; cat o.zip"},
        {"x.zip", TWO_MEMBERS "7z a -psecret -mem=AES128 o.zip a -bso0; zip -q o.zip b; cat o.zip"},
        {"x.7z", TWO_MEMBERS "7z a o.7z a b -bso0; cat o.7z"},
    };
    plain = rows(PLAIN_SIZE);
    samples = g_array_new(false, false, sizeof(Sample));
    scan_options.password = "secret";
    for (size_t i = 0; i < G_N_ELEMENTS(checksummed); i++)
        add_sample(checksummed[i][0], shell(checksummed[i][1], plain), true, 0);
    /* Newer versions of bgzip would end a block at the last newline. */
    add_sample("x.bgz", shell("bgzip --binary 2>/dev/null || bgzip", plain), true, 0);
    add_sample("x.tar", shell(TWO_MEMBERS "tar -cb1 a b", plain), false,
               1 + 1024); /* its end marker is optional */
    add_sample("x.ar", shell(TWO_MEMBERS "ar rcD o a b; cat o", plain), false, 2);
    add_sample("x.rar", rar4("a", plain, "b", plain, nullptr), true, 2);
    add_sample("x.rar", rar5("a", plain, "b", plain, nullptr), true, 0);
    add_sample("x.lzma", shell("lzma -0", plain), false, 0);
    add_sample("x.lz4", shell("lz4 -lc", plain), false, 1);
    add_sample("x.lz4", hadoop_lz4(plain, PLAIN_SIZE, 1000), false, 0);
    add_sample("x.snappy", hadoop_snappy(plain, PLAIN_SIZE, 1000), false, 0);
    add_sample("x.cpio", shell(TWO_MEMBERS "bsdtar -cf o --format newc a b; cat o", plain), false, 0);
    return 0;
}

static bool
members_are_right_or_marked(const Scanned *archive)
{
    for (size_t i = 0; i < archive->members->len; i++) {
        PfsVerdictKind damage;
        g_autoptr(GBytes) content =
            read_member(archive, &g_array_index(archive->members, Listed, i), &damage);
        if (content != nullptr && !g_bytes_equal(content, plain))
            return false;
    }
    return archive->members->len == 2;
}

static bool
is_right_or_marked(const Scanned *scanned)
{
    if (!pfs_verdict_is_usable(scanned->index->verdict.kind))
        return true;
    if (scanned->index->header.content == PFS_CONTENT_ARCHIVE)
        return members_are_right_or_marked(scanned);
    return scanned->output->len == PLAIN_SIZE &&
           memcmp(scanned->output->data, g_bytes_get_data(plain, nullptr), PLAIN_SIZE) == 0;
}

TEST(every_cut_is_truncated)
{
    for (size_t i = 0; i < samples->len; i++) {
        const Sample *sample = &g_array_index(samples, Sample, i);
        size_t sound = 0;
        for (size_t size = 0; size < g_bytes_get_size(sample->packed); size++) {
            g_autoptr(Scanned) scanned = scan_bytes(sample->name, part(sample->packed, 0, size));
            g_assert_no_error(scanned->fault);
            PfsVerdict verdict = scanned->index->verdict;
            sound += verdict.kind == PFS_SOUND;
            bool bare_name = size == 1 && strcmp(sample->name, "x.tar") == 0; /* it could be any text */
            bool lacks_only_end_marker = strcmp(sample->name, "x.bgz") == 0 &&
                                         verdict.kind == PFS_ODD_NO_END_MARKER &&
                                         size + BGZF_END_MARKER == g_bytes_get_size(sample->packed);
            if (verdict.kind != PFS_SOUND && verdict.kind != PFS_DAMAGE_TRUNCATED && !bare_name &&
                !lacks_only_end_marker)
                fail_msg("sample %zu (%s) cut at %zu is %s", i, sample->name, size,
                         pfs_verdict_describe(verdict));
        }
        if (sound != sample->sound_cuts)
            fail_msg("sample %zu (%s) has %zu sound cuts", i, sample->name, sound);
    }
}

TEST(a_flipped_bit_gives_the_right_bytes_or_damage)
{
    unsigned flips = g_strcmp0(g_getenv("PLAINFS_LONG"), "1") == 0 ? 10000 : 300;
    for (size_t i = 0; i < samples->len; i++) {
        const Sample *sample = &g_array_index(samples, Sample, i);
        g_autoptr(GRand) random = g_rand_new_with_seed(i);
        for (unsigned trial = 0; trial < flips; trial++) {
            size_t bit = g_rand_int_range(random, 0, (int)g_bytes_get_size(sample->packed) * 8);
            g_autoptr(Scanned) scanned = scan_bytes(sample->name, flipped(sample->packed, bit));
            if (scanned->fault != nullptr || !spans_match(scanned) ||
                (sample->checksummed && !is_right_or_marked(scanned)))
                fail_msg("sample %zu (%s) is wrong with bit %zu flipped", i, sample->name, bit);
        }
    }
}

/* Fails one read, and no other. */
typedef struct {
    PfsSource source;
    GBytes *bytes;
    int reads_left;
} Flaky;

static bool
flaky_read(PfsSource *source, void *buffer, size_t length, uint64_t offset, GError **error)
{
    Flaky *self = (Flaky *)source;
    memcpy(buffer, (const char *)g_bytes_get_data(self->bytes, nullptr) + offset, length);
    return self->reads_left-- != 0 || pfs_fault(error, EIO, "reading");
}

/* Scans the source and each of its members, up to the first fault. No damage may show. */
static bool
meets_fault(const char *name, PfsSource *source)
{
    g_autoptr(Scanned) scanned = scan_named(name, source);
    if (scanned->fault != nullptr)
        return g_error_matches(scanned->fault, PFS_FAULT, EIO);
    assert_int_equal(scanned->index->verdict.kind, PFS_SOUND);
    for (size_t i = 0; i < scanned->members->len; i++) {
        const Listed *listed = &g_array_index(scanned->members, Listed, i);
        assert_int_equal(listed->damage, PFS_SOUND);
        if (listed->member.encoding == nullptr)
            continue;
        g_autoptr(Scanned) member = scan_member(scanned, listed);
        if (member->fault != nullptr)
            return g_error_matches(member->fault, PFS_FAULT, EIO);
        assert_int_equal(member->index->verdict.kind, PFS_SOUND);
    }
    return false;
}

static void
fail_each_read(const char *name, GBytes *packed)
{
    static const PfsSourceOps ops = {.read = flaky_read};
    Flaky flaky = {.bytes = packed, .reads_left = -1};
    pfs_source_init(&flaky.source, &ops, g_bytes_get_size(packed));
    for (int read = 0; flaky.reads_left < 0; read++) {
        flaky.reads_left = read;
        bool failed = meets_fault(name, &flaky.source);
        assert_int_equal(failed, flaky.reads_left < 0);
    }
}

TEST(a_failing_read_is_a_fault_and_never_damage)
{
    for (size_t i = 0; i < samples->len; i++)
        fail_each_read(g_array_index(samples, Sample, i).name, g_array_index(samples, Sample, i).packed);
    GBytes *large = noise(200 * KIB);
    fail_each_read("x.7z", shell(TWO_MEMBERS "7z a -mx1 o.7z a b -bso0; cat o.7z", large));
    fail_each_read("x.zip", shell("ln -s in l; zip -qy o.zip l; zip -qP secret o.zip in; cat o.zip", large));
    fail_each_read("x.rar", rar4("a", large, "b", large, nullptr));
    fail_each_read("x.rar", rar5("a", large, "b", large, nullptr));
    fail_each_read("x.iso", shell("bsdtar -cf - --format iso9660 in", large));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cut_is_truncated),
        cmocka_unit_test(a_flipped_bit_gives_the_right_bytes_or_damage),
        cmocka_unit_test(a_failing_read_is_a_fault_and_never_damage),
    };
    return cmocka_run_group_tests(tests, make_samples, nullptr);
}
