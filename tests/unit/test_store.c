/* The parts of cache/store, without a mount. */
#include "tests/unit/harness.h"

#include <glib/gstdio.h>

#include "cache/store/fingerprint.h"
#include "cache/store/page.h"
#include "cache/store/store.h"

static PfsSource *
source_of(GBytes *bytes)
{
    return pfs_source_from_bytes(g_bytes_ref(bytes));
}

static PfsSeal *
seal_of(GBytes *file, uint64_t name)
{
    g_autoptr(PfsSource) source = source_of(file);
    return pfs_seal_new(source, (PfsKey){name, 0});
}

static GBytes *
contents(PfsSource *source)
{
    void *data = g_malloc(source->size);
    assert_true(pfs_source_read(source, data, source->size, 0, nullptr));
    return keep(g_bytes_new_take(data, source->size));
}

/* Equal for equal keys. */
static uint64_t
key_of(GBytes *file, uint64_t name)
{
    g_autoptr(PfsSeal) seal = seal_of(file, name);
    uint64_t blinded;
    assert_true(pfs_seal_blind(seal, 1, &blinded, nullptr));
    return blinded;
}

TEST(a_key_depends_on_the_name_and_on_the_files_end_and_middle)
{
    GBytes *file = noise(MIB);
    assert_true(key_of(file, 1) == key_of(file, 1));
    assert_true(key_of(file, 1) != key_of(file, 2));
    assert_true(key_of(file, 1) != key_of(flipped(file, 8 * MIB - 1), 1));
    assert_true(key_of(file, 1) != key_of(flipped(file, 8 * MIB / 2), 1));
}

TEST(a_key_is_not_made_of_padding_alone)
{
    GBytes *head = noise(KIB);
    assert_true(key_of(JOIN(head, zeros(MIB)), 1) != key_of(JOIN(flipped(head, 99), zeros(MIB)), 1));
}

static bool
unpacks(PfsPaging paging, uint64_t number, GBytes *page)
{
    uint8_t plain[PFS_CHUNK];
    g_autoptr(GError) error = nullptr;
    bool whole = pfs_page_unpack(&paging, number, page, plain, &error);
    assert_true(whole || g_error_matches(error, PFS_FAULT, PFS_BAD_INDEX));
    return whole;
}

TEST(a_sealed_page_opens_only_in_its_own_place_and_with_its_own_file)
{
    g_autoptr(PfsSource) string = source_of(rows(2 * PFS_CHUNK));
    g_autoptr(PfsSeal) seal = seal_of(noise(KIB), 1);
    g_autoptr(PfsSeal) stranger = seal_of(flipped(noise(KIB), 0), 1);
    PfsPaging paging = pfs_paging_new((PfsKey){1, 2}, string->size, seal);
    GBytes *page = keep(pfs_page_pack(&paging, 0, string, nullptr, nullptr));
    size_t size = g_bytes_get_size(page);
    assert_null(
        memmem(g_bytes_get_data(page, nullptr), size, g_bytes_get_data(contents(string), nullptr), 8));
    assert_true(unpacks(paging, 0, page));

    assert_false(unpacks(paging, 1, page));
    assert_false(unpacks(pfs_paging_new(paging.key, paging.size, seal), 0, page));
    assert_false(unpacks((PfsPaging){paging.key, paging.edition, paging.size, stranger}, 0, page));
    assert_false(unpacks(paging, 0, nullptr));
    for (size_t at = 0; at < size; at += 1 + at / 2) {
        assert_false(unpacks(paging, 0, flipped(page, 8 * at)));
        assert_false(unpacks(paging, 0, part(page, 0, at)));
    }
}

TEST(no_two_pages_are_sealed_alike)
{
    g_autoptr(PfsSource) string = source_of(zeros(2 * PFS_CHUNK));
    g_autoptr(PfsSeal) seal = seal_of(noise(KIB), 1);
    PfsPaging first = pfs_paging_new((PfsKey){}, string->size, seal);
    PfsPaging second = pfs_paging_new((PfsKey){}, string->size, seal);
    GBytes *middle = part(keep(pfs_page_pack(&first, 0, string, nullptr, nullptr)), KIB, 16);
    assert_false(
        g_bytes_equal(middle, part(keep(pfs_page_pack(&first, 1, string, nullptr, nullptr)), KIB, 16)));
    assert_false(
        g_bytes_equal(middle, part(keep(pfs_page_pack(&second, 0, string, nullptr, nullptr)), KIB, 16)));
}

/* After that many reads at random places. */
static uint64_t
fingerprint_of(GBytes *bytes, int reads)
{
    g_autoptr(PfsSource) source = source_of(bytes);
    g_autoptr(PfsSource) tap = pfs_fingerprint_tap(source);
    g_autoptr(GRand) random = g_rand_new_with_seed(reads);
    uint8_t buffer[20 * KIB];
    for (uint64_t offset = 0; reads > 0; reads--) {
        if (offset == source->size || g_rand_boolean(random))
            offset = g_rand_int_range(random, 0, (int)source->size);
        size_t length = g_rand_int_range(random, 1, sizeof buffer);
        length = MIN(length, source->size - offset);
        assert_true(pfs_source_read(tap, buffer, length, offset, nullptr));
        offset += length;
    }
    uint64_t fingerprint;
    assert_true(pfs_fingerprint_finish(tap, UINT64_MAX, &fingerprint));
    return fingerprint;
}

TEST(a_fingerprint_depends_on_every_block_and_not_on_how_they_are_read)
{
    GBytes *file = noise(100 * KIB + 7);
    uint64_t expected = fingerprint_of(file, 0);
    for (int reads = 1; reads < 200; reads++)
        assert_true(fingerprint_of(file, reads) == expected);
    for (size_t at = 6; at < g_bytes_get_size(file); at += 4 * KIB)
        assert_true(fingerprint_of(flipped(file, 8 * at), 9) != expected);
    GBytes *one = part(file, 0, 4 * KIB);
    GBytes *two = part(file, 4 * KIB, 4 * KIB);
    assert_true(fingerprint_of(JOIN(one, two), 0) != fingerprint_of(JOIN(two, one), 0));

    g_autoptr(PfsSource) source = source_of(file);
    g_autoptr(PfsSource) tap = pfs_fingerprint_tap(source);
    assert_false(pfs_fingerprint_finish(tap, source->size - 1, &expected));
}

typedef struct {
    char *folder;
    PfsBudget budget;
    PfsChunks *chunks;
    PfsStore *store;
} Fixture;

/* As another process would find it. */
static void
reopen(Fixture *self)
{
    g_clear_pointer(&self->store, pfs_store_free);
    self->store =
        pfs_store_new(self->chunks, &self->budget,
                      pfs_database_new(self->folder, PFS_DATABASE_OWN, MIB, nullptr), nullptr, nullptr);
}

static int
set_up(void **state)
{
    Fixture *self = *state = g_new(Fixture, 1);
    *self = (Fixture){.folder = g_dir_make_tmp(nullptr, nullptr), .budget.memory = 16 * MIB};
    self->chunks = pfs_chunks_new(&self->budget, nullptr);
    reopen(self);
    return 0;
}

static int
tear_down(void **state)
{
    g_autofree Fixture *self = *state;
    g_autofree char *folder = self->folder;
    assert_true(pfs_database_clear(pfs_store_database(self->store), nullptr));
    pfs_store_free(self->store);
    assert_int_equal(self->budget.used[PFS_USE_UNWRITTEN_INDEXES], 0);
    pfs_chunks_free(self->chunks);
    return g_rmdir(folder);
}

static PfsKey
key_for(uint64_t number, PfsKeyMark mark)
{
    return pfs_database_mark((PfsKey){0, number}, mark);
}

/* Returns the source that the store gives for the body. */
static PfsSource *
put(Fixture *self, uint64_t number, GBytes *bytes)
{
    g_autoptr(PfsSource) head = source_of(LITERAL("head"));
    g_autoptr(PfsSource) body = source_of(bytes);
    g_autoptr(PfsSeal) seal = seal_of(noise(KIB), number);
    assert_true(pfs_seal_prepare(seal, nullptr));
    return pfs_store_put(self->store, &(PfsStoreEntry){.head = head,
                                                       .head_keys = {key_for(number, PFS_KEY_COUNTED)},
                                                       .head_key_count = 1,
                                                       .body = body,
                                                       .body_key = key_for(number, PFS_KEY_SIDE),
                                                       .seal = seal});
}

static PfsSource *
get(Fixture *self, uint64_t number)
{
    g_autoptr(PfsSeal) seal = seal_of(noise(KIB), number);
    return pfs_store_get(self->store, key_for(number, PFS_KEY_SIDE), seal);
}

static void
assert_holds(Fixture *self, uint64_t number, GBytes *bytes)
{
    g_autoptr(PfsSource) found = get(self, number);
    assert_non_null(found);
    assert_same(contents(found), bytes);
}

TEST(a_string_is_found_before_and_after_it_is_written)
{
    Fixture *self = *state;
    GBytes *strings[] = {noise(1), rows(PFS_CHUNK), noise(3 * PFS_CHUNK + 1)};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++) {
        assert_null(get(self, i));
        pfs_source_unref(put(self, i, strings[i]));
        assert_holds(self, i, strings[i]);
    }
    reopen(self);
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        assert_holds(self, i, strings[i]);
    uint64_t keys;
    uint64_t bytes;
    assert_true(pfs_database_measure(pfs_store_database(self->store), &keys, &bytes, nullptr));
    assert_int_equal(keys, G_N_ELEMENTS(strings));
}

TEST(a_reader_never_gets_the_pages_of_a_later_write)
{
    Fixture *self = *state;
    g_autoptr(PfsSource) earlier = put(self, 1, noise(2 * PFS_CHUNK));
    pfs_source_unref(put(self, 1, rows(2 * PFS_CHUNK)));
    assert_true(pfs_store_flush(self->store, nullptr));
    uint8_t byte;
    g_autoptr(GError) error = nullptr;
    assert_false(pfs_source_read(earlier, &byte, 1, PFS_CHUNK, &error));
    assert_int_equal(error->code, PFS_BAD_INDEX);
    assert_holds(self, 1, rows(2 * PFS_CHUNK));
}

TEST(the_store_keeps_within_its_size)
{
    Fixture *self = *state;
    for (uint64_t number = 0; number < 10; number++)
        pfs_source_unref(put(self, number, noise(300 * KIB)));
    assert_true(pfs_store_flush(self->store, nullptr));
    assert_null(get(self, 0));
    assert_holds(self, 9, noise(300 * KIB));

    g_autoptr(PfsSource) too_large = put(self, 10, noise(2 * MIB));
    g_autoptr(GError) error = nullptr;
    assert_false(pfs_store_flush(self->store, &error));
    assert_int_equal(error->code, ENOSPC);
    assert_same(contents(too_large), noise(2 * MIB));
    assert_holds(self, 9, noise(300 * KIB));
}

TEST(a_damaged_file_is_replaced)
{
    Fixture *self = *state;
    g_autofree char *path = g_build_filename(self->folder, "indexes-1.sqlite", nullptr);
    assert_true(g_file_set_contents(path, g_bytes_get_data(noise(9 * KIB), nullptr), 9 * KIB, nullptr));
    assert_null(get(self, 1));
    pfs_source_unref(put(self, 1, rows(KIB)));
    reopen(self);
    assert_holds(self, 1, rows(KIB));
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_depends_on_the_name_and_on_the_files_end_and_middle),
        cmocka_unit_test(a_key_is_not_made_of_padding_alone),
        cmocka_unit_test(a_sealed_page_opens_only_in_its_own_place_and_with_its_own_file),
        cmocka_unit_test(no_two_pages_are_sealed_alike),
        cmocka_unit_test(a_fingerprint_depends_on_every_block_and_not_on_how_they_are_read),
        WITH_STORE(a_string_is_found_before_and_after_it_is_written),
        WITH_STORE(a_reader_never_gets_the_pages_of_a_later_write),
        WITH_STORE(the_store_keeps_within_its_size),
        WITH_STORE(a_damaged_file_is_replaced),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
