/* The estimate of a scan's time, from statuses with made-up clocks. */
#include "fs/launch/pace.h"
#include "tests/unit/harness.h"

constexpr int MB = 1000000;

/* A small scan beside the large one must not distract from it. */
static void
expect_after(PfsScanPace *pace, int second, int megabytes, const char *words)
{
    g_autoptr(json_t) status =
        json_pack("{s[{sssisi}{sssisi}]}", "scans", "path", "small.gz", "done", 0, "size", MB, "path",
                  "big.gz", "done", megabytes * MB, "size", 1000 * MB);
    pfs_pace_note(pace, status, second * G_TIME_SPAN_SECOND);
    g_autofree char *text = pfs_pace_is_slow(pace) ? pfs_pace_describe(pace) : g_strdup("");
    assert_string_equal(text, words);
}

static void
a_slow_start_gives_no_estimate([[maybe_unused]] void **state)
{
    g_auto(PfsScanPace) pace = {};
    expect_after(&pace, 1, 2, "");
    expect_after(&pace, 2, 10, "big.gz (1.0 GB): 1%");
    expect_after(&pace, 3, 100, "big.gz (1.0 GB): 10%");
    expect_after(&pace, 4, 200, "big.gz (1.0 GB): 20%, about 8 seconds left");
    expect_after(&pace, 5, 200, "big.gz (1.0 GB): 20%");
    expect_after(&pace, 6, 900, "");
}

static void
a_scan_that_starts_again_is_timed_again([[maybe_unused]] void **state)
{
    g_auto(PfsScanPace) pace = {};
    expect_after(&pace, 1, 98, "");
    expect_after(&pace, 2, 99, "big.gz (1.0 GB): 9%");
    expect_after(&pace, 3, 100, "big.gz (1.0 GB): 10%, about 15 minutes left");
    expect_after(&pace, 4, 1, "");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_slow_start_gives_no_estimate),
                                       cmocka_unit_test(a_scan_that_starts_again_is_timed_again)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
