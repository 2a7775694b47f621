/* The disk cache gives back what it was given, or nothing. */
#include "cache/stream/spill.h"
#include "tests/unit/harness.h"

constexpr size_t BLOCK = 32 * PFS_CHUNK;

static uint8_t buffer[BLOCK];

static const uint8_t *
data(void)
{
    return g_bytes_get_data(noise(3 * BLOCK), nullptr);
}

TEST(chunks_come_back_up_to_a_gap)
{
    PfsSpill *spill = pfs_spill_new(g_get_tmp_dir(), BLOCK);
    assert_true(pfs_spill_put(spill, 1, data(), 2 * PFS_CHUNK, PFS_CHUNK, nullptr, false));
    assert_int_equal(pfs_spill_get(spill, 1, buffer, BLOCK, 0), 0);
    assert_int_equal(pfs_spill_get(spill, 2, buffer, BLOCK, PFS_CHUNK), 0);
    assert_int_equal(pfs_spill_get(spill, 1, buffer, BLOCK, PFS_CHUNK), 2 * PFS_CHUNK);
    assert_memory_equal(buffer, data(), 2 * PFS_CHUNK);
    pfs_spill_free(spill);
}

TEST(a_stream_that_is_too_large_may_keep_its_beginning)
{
    PfsSpill *spill = pfs_spill_new(g_get_tmp_dir(), 2 * BLOCK);
    assert_false(pfs_spill_put(spill, 1, data(), 3 * BLOCK, 0, nullptr, true));
    assert_true(pfs_spill_has(spill, 1, 0));
    assert_true(pfs_spill_put(spill, 2, data(), BLOCK, 0, nullptr, true));
    assert_true(pfs_spill_has(spill, 1, 0) && !pfs_spill_has(spill, 1, BLOCK));
    assert_int_equal(pfs_spill_used(spill), 2 * BLOCK);
    pfs_spill_drop(spill, 1);
    assert_true(pfs_spill_has(spill, 2, 0) && !pfs_spill_has(spill, 1, 0));
    assert_int_equal(pfs_spill_used(spill), BLOCK);
    pfs_spill_free(spill);
}

TEST(a_chunk_that_does_not_match_its_checksum_goes_missing)
{
    PfsSpill *spill = pfs_spill_new(g_get_tmp_dir(), BLOCK);
    uint32_t checksums[] = {pfs_chunk_checksum(data(), PFS_CHUNK),
                            pfs_chunk_checksum(data() + PFS_CHUNK, PFS_CHUNK) ^ 1};
    assert_true(pfs_spill_put(spill, 1, data(), 2 * PFS_CHUNK, 0, checksums, false));
    assert_int_equal(pfs_spill_get(spill, 1, buffer, 2 * PFS_CHUNK, 0), PFS_CHUNK);
    assert_false(pfs_spill_has(spill, 1, PFS_CHUNK));
    pfs_spill_free(spill);
}

TEST(an_empty_spill_takes_nothing)
{
    assert_null(pfs_spill_new("/dev/null", BLOCK));
    PfsSpill *spill = pfs_spill_new_empty();
    assert_false(pfs_spill_put(spill, 1, data(), PFS_CHUNK, 0, nullptr, false));
    pfs_spill_free(spill);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chunks_come_back_up_to_a_gap),
        cmocka_unit_test(a_stream_that_is_too_large_may_keep_its_beginning),
        cmocka_unit_test(a_chunk_that_does_not_match_its_checksum_goes_missing),
        cmocka_unit_test(an_empty_spill_takes_nothing),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
