/* What a reader is expected to want next. */
#include "cache/work/pattern.h"
#include "tests/unit/harness.h"

constexpr size_t STEP = 128 * KIB;

static void
assert_range(PfsRange range, uint64_t start, uint64_t end)
{
    assert_int_equal(range.start, start);
    assert_int_equal(range.end, end);
}

static bool
is_empty(PfsRange range)
{
    return range.start >= range.end;
}

static PfsRange
read_step(PfsPattern *pattern, uint64_t step)
{
    return pfs_pattern_note_forward(pattern, (PfsRange){step * STEP, (step + 1) * STEP}, 7 * STEP, 12 * STEP);
}

TEST(the_window_opens_gradually_and_ends_with_the_file)
{
    PfsPattern pattern = {};
    assert_true(is_empty(read_step(&pattern, 0)));
    assert_range(read_step(&pattern, 1), 2 * STEP, 6 * STEP);
    assert_range(read_step(&pattern, 2), 6 * STEP, 9 * STEP);
    assert_range(read_step(&pattern, 3), 9 * STEP, 11 * STEP);
    assert_range(read_step(&pattern, 4), 11 * STEP, 12 * STEP);
    assert_true(is_empty(read_step(&pattern, 5)));
}

TEST(reading_one_place_again_is_no_evidence)
{
    PfsPattern pattern = {};
    for (int i = 0; i < 10; i++)
        assert_true(is_empty(read_step(&pattern, 0)));
}

TEST(a_reader_may_stray_a_little)
{
    PfsPattern pattern = pfs_pattern_starting_at(9 * MIB);
    assert_true(pfs_pattern_is_continued(&pattern, 8 * MIB) && pfs_pattern_is_continued(&pattern, 10 * MIB));
    assert_false(pfs_pattern_is_continued(&pattern, 8 * MIB - 1) ||
                 pfs_pattern_is_continued(&pattern, 10 * MIB + 1));
}

TEST(what_was_passed_is_told_once)
{
    PfsPattern pattern = {};
    for (uint64_t step = 0; step < 5; step++)
        read_step(&pattern, step);
    assert_range(pfs_pattern_take_passed(&pattern, STEP), 0, 4 * STEP);
    assert_true(is_empty(pfs_pattern_take_passed(&pattern, STEP)));
}

TEST(three_steps_backward_are_evidence_until_a_jump)
{
    PfsPattern pattern = {};
    uint64_t at = 8 * MIB;
    for (int i = 0; i < 3; i++, at -= 8 * KIB)
        assert_true(is_empty(pfs_pattern_note_backward(&pattern, (PfsRange){at, at + 8 * KIB})));
    assert_range(pfs_pattern_note_backward(&pattern, (PfsRange){at, at + 8 * KIB}),
                 8 * MIB - 2 * PFS_BACKWARD_PIECE, at);
    assert_true(is_empty(pfs_pattern_note_backward(&pattern, (PfsRange){MIB, MIB + 8 * KIB})));
}

static PfsRange
read_at(PfsPattern *pattern, uint64_t offset, uint64_t length)
{
    return pfs_pattern_note_strides(pattern, (PfsRange){offset, offset + length});
}

TEST(each_marker_brings_one_more_stride)
{
    PfsPattern pattern = {};
    for (uint64_t at = 0; at + STEP < PFS_STRIDE; at += STEP)
        assert_true(is_empty(read_at(&pattern, at, STEP)));
    assert_range(read_at(&pattern, PFS_STRIDE - STEP, STEP), 2 * PFS_STRIDE, 6 * PFS_STRIDE);
    for (uint64_t at = PFS_STRIDE; at < 2 * PFS_STRIDE; at += STEP)
        assert_true(is_empty(read_at(&pattern, at, STEP)));
    assert_range(read_at(&pattern, 2 * PFS_STRIDE, 4 * KIB), 6 * PFS_STRIDE, 7 * PFS_STRIDE);
    assert_range(read_at(&pattern, 3 * PFS_STRIDE, 4 * KIB), 7 * PFS_STRIDE, 8 * PFS_STRIDE);
    assert_true(is_empty(read_at(&pattern, 99 * PFS_STRIDE, STEP)));
}

TEST(one_who_samples_a_file_gets_no_strides)
{
    PfsPattern pattern = {};
    for (uint64_t at = 0; at < 100 * PFS_STRIDE; at += 3 * STEP)
        assert_true(is_empty(read_at(&pattern, at, STEP)));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_window_opens_gradually_and_ends_with_the_file),
        cmocka_unit_test(reading_one_place_again_is_no_evidence),
        cmocka_unit_test(a_reader_may_stray_a_little),
        cmocka_unit_test(what_was_passed_is_told_once),
        cmocka_unit_test(three_steps_backward_are_evidence_until_a_jump),
        cmocka_unit_test(each_marker_brings_one_more_stride),
        cmocka_unit_test(one_who_samples_a_file_gets_no_strides),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
