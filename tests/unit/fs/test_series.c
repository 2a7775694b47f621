/* What `compact` reads from names: the period of a folder, and the series of a file. */
#include "fs/compact/dates.h"
#include "fs/compact/series.h"
#include "tests/unit/harness.h"

static void
assert_period(const char *path, uint64_t start, uint64_t end)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    PfsPeriod period = {};
    for (char **name = names; *name != nullptr; name++)
        period = pfs_period_of_folder(period, *name);
    assert_int_equal(period.known > 0 ? pfs_period_start(&period) : 0, start);
    assert_int_equal(period.known > 0 ? pfs_period_end(&period) : 0, end);
}

TEST(folders_name_periods)
{
    assert_period("dt=2021-01-31/country=fr", 2021013100, 2021013123);
    assert_period("event_year=2020/month=2", 2020020100, 2020022923);
    assert_period("2021/01/02/03", 2021010203, 2021010203);
    assert_period("year=2021/shard=03", 2021010100, 2021123123);
    assert_period("id=2021", 0, 0);
    assert_period("20210230", 0, 0);
}

TEST(a_date_needs_its_day)
{
    PfsPeriod period;
    assert_true(pfs_period_parse(&period, "2021-01-01T12:30") && pfs_period_start(&period) == 2021010112);
    assert_false(pfs_period_parse(&period, "2021-01") || pfs_period_parse(&period, "2021-13-01") ||
                 pfs_period_parse(&period, "20210101x"));
}

static const PfsViewOptions options = {.max_depth = 8};

static bool
are_one_series(const char *one, const char *other, char **globs)
{
    g_auto(PfsSeries) first;
    g_auto(PfsSeries) second;
    pfs_series_of(&first, one, &options, globs);
    pfs_series_of(&second, other, &options, globs);
    assert_true(first.key != nullptr || first.reason != nullptr);
    return first.key != nullptr && g_strcmp0(first.key, second.key) == 0;
}

TEST(a_series_differs_only_in_numbers_and_ids)
{
    assert_true(are_one_series("part-00007-0f8fad5b-d9cb-469f-a165-70867728950e-c000.json",
                               "part-00112-7c9e6679-7425-40de-944b-e07fc1f90ae7-c001.json", nullptr));
    assert_true(are_one_series("web-2021-01-01T10-1a2b3c4d.log.gz", "web-7.log.gz", nullptr));
    assert_false(are_one_series("orders2021.json.gz", "refunds2021.json.gz", nullptr));
    assert_false(are_one_series("a-1.json.gz", "a-2.json", nullptr));
}

TEST(some_files_are_in_no_series_unless_included)
{
    assert_false(are_one_series("a-1.tar.gz", "a-2.tar.gz", nullptr));
    assert_false(are_one_series("a-1.csv.gz", "a-2.csv.gz", nullptr));
    assert_false(are_one_series("app.log.1.gz", "app.log.2.gz", nullptr));
    assert_true(are_one_series("app.log.1.gz", "app.log.2.gz", (char *[]){"app.log.*", nullptr}));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folders_name_periods),
        cmocka_unit_test(a_date_needs_its_day),
        cmocka_unit_test(a_series_differs_only_in_numbers_and_ids),
        cmocka_unit_test(some_files_are_in_no_series_unless_included),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
