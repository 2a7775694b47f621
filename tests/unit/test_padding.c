/* A decoder must notice zeros between streams, whichever thread passes over them. */
#include "tests/unit/harness.h"

#include "decode/base/feed.h"

static bool
ignore_block([[maybe_unused]] void *data, [[maybe_unused]] const uint8_t *block, [[maybe_unused]] size_t size,
             [[maybe_unused]] uint64_t offset, [[maybe_unused]] GError **error)
{
    return true;
}

static bool
is_padded(GBytes *packed, unsigned threads)
{
    scan_options.threads = threads;
    g_autoptr(PfsSource) input = pfs_source_from_bytes(g_bytes_ref(packed));
    g_autoptr(PfsPoints) points = pfs_points_new(input->size);
    PfsDecoderSetup setup = {.input = input, .options = &scan_options, .points = points};
    g_autoptr(PfsDecoder) decoder = pfs_format_gzip.open(&setup, nullptr);
    g_autoptr(PfsFeed) feed = pfs_feed_from_decoder(decoder, ignore_block, nullptr);
    assert_true(pfs_feed_finish(feed, nullptr));
    return decoder->padded;
}

TEST(padding_is_noticed_on_any_number_of_threads)
{
    GBytes *member = shell("gzip -1", rows(700 * KIB));
    for (size_t before = 2; before <= 20; before += 2) {
        GBytes *packed = JOIN(repeated(member, before), zeros(9), repeated(member, 20 - before));
        assert_true(is_padded(packed, 4));
        if (before % 10 == 0)
            assert_true(is_padded(packed, 1));
    }
    assert_false(is_padded(repeated(member, 20), 4));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(padding_is_noticed_on_any_number_of_threads)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
