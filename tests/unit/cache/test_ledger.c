/* The ledger of memory, and the chunk cache and the loans that draw on it. */
#include "cache/work/chunks.h"
#include "cache/work/loans.h"
#include "decode/base/lock.h"
#include "tests/unit/cache/waiting.h"

TEST(each_use_has_a_share_and_all_have_a_total)
{
    PfsBudget budget = {.memory = 8 * MIB};
    assert_false(pfs_budget_take(&budget, PFS_USE_SMALL_STREAMS, 4 * MIB + 1));
    assert_true(pfs_budget_take(&budget, PFS_USE_SMALL_STREAMS, 4 * MIB));
    assert_false(pfs_budget_take(&budget, PFS_USE_PIECES, 7 * MIB + 1));
    assert_true(pfs_budget_take(&budget, PFS_USE_PIECES, 7 * MIB));
    /* What cannot be done without keeps a share, whatever the others take. */
    assert_true(pfs_budget_take(&budget, PFS_USE_DECODERS, 4 * MIB));
    assert_false(pfs_budget_take(&budget, PFS_USE_DECODERS, 1));
}

TEST(a_charge_may_leave_an_excess)
{
    PfsBudget budget = {.memory = 8 * MIB};
    pfs_budget_charge(&budget, PFS_USE_NODES, 9 * MIB);
    assert_int_equal(pfs_budget_excess(&budget, PFS_USE_NODES), MIB);
    pfs_budget_release(&budget, PFS_USE_NODES, 2 * MIB);
    assert_int_equal(pfs_budget_excess(&budget, PFS_USE_NODES), 0);
}

static PfsChunks *
full_chunks(PfsBudget *budget)
{
    PfsChunks *chunks = pfs_chunks_new(budget, nullptr);
    pfs_chunks_put(chunks, 1, g_bytes_get_data(noise(budget->memory), nullptr), budget->memory, 0);
    return chunks;
}

TEST(chunks_are_read_up_to_a_gap_and_the_least_used_go_first)
{
    PfsBudget budget = {.memory = 32 * PFS_CHUNK};
    PfsChunks *chunks = full_chunks(&budget);
    const uint8_t *data = g_bytes_get_data(noise(budget.memory), nullptr);
    uint8_t buffer[2 * PFS_CHUNK];
    assert_int_equal(pfs_chunks_get(chunks, 1, buffer, 1, 0), 1);
    pfs_chunks_put(chunks, 2, data, PFS_CHUNK, 0);
    assert_int_equal(pfs_chunks_get(chunks, 1, buffer, sizeof buffer, 7), PFS_CHUNK - 7);
    assert_memory_equal(buffer, data + 7, PFS_CHUNK - 7);
    assert_false(pfs_chunks_has(chunks, 3, 0));
    pfs_chunks_free(chunks);
}

TEST(retired_chunks_go_before_older_ones)
{
    PfsBudget budget = {.memory = 32 * PFS_CHUNK};
    PfsChunks *chunks = full_chunks(&budget);
    assert_int_equal(pfs_chunks_retire(chunks, 1, 20 * PFS_CHUNK, 99 * PFS_CHUNK), 12);
    pfs_chunks_put(chunks, 2, (const uint8_t *)"x", 1, 0);
    assert_true(pfs_chunks_has(chunks, 1, 0));
    assert_false(pfs_chunks_has(chunks, 1, 20 * PFS_CHUNK));
    pfs_chunks_free(chunks);
}

TEST(chunks_give_way_to_other_uses)
{
    PfsBudget budget = {.memory = 8 * MIB};
    PfsChunks *chunks = full_chunks(&budget);
    assert_int_equal(budget.used[PFS_USE_CHUNKS], 8 * MIB);
    assert_true(pfs_budget_take(&budget, PFS_USE_DECODERS, 7 * MIB));
    assert_int_equal(budget.used[PFS_USE_CHUNKS], 5 * MIB);
    assert_false(pfs_chunks_has(chunks, 1, 7 * MIB));
    pfs_chunks_free(chunks);
}

/* One loan fills the ledger, and another thread asks for a second. */
typedef struct {
    PfsBudget budget;
    PfsLoans *loans;
    PfsLender *lender;
    PfsLoan first, second;
    bool first_is_idle;
    pthread_t thread;
    _Atomic bool granted;
} Contest;

static bool
reclaim(void *contest, [[maybe_unused]] unsigned lane)
{
    Contest *self = contest;
    bool reclaims = self->first_is_idle && self->first.size > 0;
    if (reclaims)
        self->lender->lend(self->lender, &self->first, 0);
    return reclaims;
}

static void *
borrow(void *contest)
{
    Contest *self = contest;
    self->lender->lend(self->lender, &self->second, MIB);
    self->granted = true;
    return nullptr;
}

static void
begin(Contest *self, bool first_is_urgent)
{
    self->budget.memory = MIB;
    self->loans = pfs_loans_new(&self->budget, reclaim, self);
    self->lender = pfs_loans_lender(self->loans);
    self->lender->lend(self->lender, &self->first, MIB);
    self->first.urgent = first_is_urgent;
    assert_true(pfs_thread_start(&self->thread, "borrower", borrow, self));
}

static bool
is_granted(Contest *self, bool first_works)
{
    self->first.steps += first_works;
    return self->granted;
}

/* Returns what is lent once the second loan is granted. */
static uint64_t
finish(Contest *self, bool first_works)
{
    WAIT_UNTIL(is_granted(self, first_works));
    pthread_join(self->thread, nullptr);
    pfs_loans_free(self->loans);
    return self->budget.used[PFS_USE_DECODERS];
}

TEST(a_loan_waits_for_its_like)
{
    Contest contest = {.first.input_size = MIB, .second.input_size = MIB};
    begin(&contest, true);
    pause_briefly();
    assert_false(contest.granted);
    contest.lender->lend(contest.lender, &contest.first, 0);
    assert_int_equal(finish(&contest, false), MIB);
}

TEST(a_loan_takes_the_place_of_an_idle_one)
{
    Contest contest = {.first.input_size = MIB, .second.input_size = MIB, .first_is_idle = true};
    begin(&contest, true);
    assert_int_equal(finish(&contest, true), MIB);
}

TEST(a_loan_waits_for_none_that_is_far_longer_in_another_lane_less_urgent_or_hung)
{
    for (unsigned reason = 0; reason < 4; reason++) {
        Contest contest = {.first = {.input_size = reason == 0 ? 8 * MIB : MIB, .lane = reason == 1},
                           .second.input_size = MIB};
        begin(&contest, reason != 2);
        assert_int_equal(finish(&contest, reason != 3), 2 * MIB);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_use_has_a_share_and_all_have_a_total),
        cmocka_unit_test(a_charge_may_leave_an_excess),
        cmocka_unit_test(chunks_are_read_up_to_a_gap_and_the_least_used_go_first),
        cmocka_unit_test(retired_chunks_go_before_older_ones),
        cmocka_unit_test(chunks_give_way_to_other_uses),
        cmocka_unit_test(a_loan_waits_for_its_like),
        cmocka_unit_test(a_loan_takes_the_place_of_an_idle_one),
        cmocka_unit_test(a_loan_waits_for_none_that_is_far_longer_in_another_lane_less_urgent_or_hung),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
