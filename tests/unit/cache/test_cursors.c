/* Which decoder a read goes on with. */
#include "cache/stream/cursors.h"
#include "decode/base/lock.h"
#include "tests/unit/cache/waiting.h"

static PfsBudget budget = {.memory = MIB};
static PfsCursors *cursors;
static _Atomic uint64_t cached; /* what precedes this has arrived */

static bool
has_arrived([[maybe_unused]] void *data, uint64_t offset)
{
    return offset < cached;
}

static PfsCursor *
take(uint64_t owner, uint64_t span_start, uint64_t start, uint64_t max_detour)
{
    return pfs_cursors_take(cursors, &(PfsCursorRequest){owner, span_start, start, start + MIB, max_detour,
                                                         has_arrived, nullptr});
}

static void
leave_at(PfsCursor *cursor, uint64_t position)
{
    pfs_cursors_advance(cursors, cursor, position);
    pfs_cursors_return(cursors, cursor, true, 0);
}

/* Where the cursor that a read gets stands. The cursor is then freed. */
static uint64_t
start_for(uint64_t owner, uint64_t span_start, uint64_t start)
{
    PfsCursor *cursor = take(owner, span_start, start, UINT64_MAX);
    uint64_t position = cursor->position;
    pfs_cursors_return(cursors, cursor, false, 0);
    return position;
}

TEST(a_cursor_serves_only_what_follows_it_in_its_stream_and_span)
{
    leave_at(take(1, 0, 0, 0), 2 * MIB);
    assert_int_equal(start_for(2, 0, 3 * MIB), 0);
    assert_int_equal(start_for(1, 0, MIB), 0);
    assert_int_equal(start_for(1, 3 * MIB, 4 * MIB), 3 * MIB);
    assert_null(take(1, 0, 4 * MIB, MIB));
    assert_int_equal(start_for(1, 0, 4 * MIB), 2 * MIB);
    assert_int_equal(budget.used[PFS_USE_DECODERS], 0);
}

TEST(short_memory_keeps_only_the_latest_cursors)
{
    for (uint64_t owner = 1; owner <= 3; owner++)
        leave_at(take(owner, 0, 0, 0), MIB);
    assert_int_equal(start_for(1, 0, MIB), 0);
    assert_int_equal(start_for(2, 0, MIB), MIB);
    pfs_cursors_drop_owner(cursors, 3);
    assert_int_equal(budget.used[PFS_USE_DECODERS], 0);
}

static void *
take_second_chunk([[maybe_unused]] void *data)
{
    return take(1, 0, PFS_CHUNK, UINT64_MAX);
}

TEST(two_reads_of_one_chunk_decode_it_once)
{
    PfsCursor *first = take(1, 0, 0, 0);
    pthread_t thread;
    assert_true(pfs_thread_start(&thread, "reader", take_second_chunk, nullptr));
    pause_briefly();
    cached = MIB;
    leave_at(first, MIB);
    void *second;
    pthread_join(thread, &second);
    assert_null(second);
    pfs_cursors_drop_owner(cursors, 1);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cursor_serves_only_what_follows_it_in_its_stream_and_span),
        cmocka_unit_test(short_memory_keeps_only_the_latest_cursors),
        cmocka_unit_test(two_reads_of_one_chunk_decode_it_once),
    };
    cursors = pfs_cursors_new(&budget);
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
