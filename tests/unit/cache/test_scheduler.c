/* Who gets a core, and in which order. */
#include "cache/work/share.h"
#include "tests/unit/cache/waiting.h"

/* A task that holds its core until the test lets it go. */
typedef struct {
    _Atomic bool held;
    bool blocks;
    _Atomic unsigned turn; /* 0 until it starts */
    _Atomic int policy;
    _Atomic bool released;
} Probe;

static _Atomic unsigned turns;

static void
hold(Probe *self)
{
    self->policy = sched_getscheduler(0);
    self->turn = ++turns;
    while (self->held)
        g_usleep(500);
}

static void
probe_run(void *probe)
{
    if (((Probe *)probe)->blocks) {
        PFS_BLOCKED;
        hold(probe);
    } else {
        hold(probe);
    }
}

static void
probe_release(void *probe)
{
    ((Probe *)probe)->released = true;
}

static void
send_probe(PfsScheduler *scheduler, PfsUrgency urgency, Probe *probe)
{
    pfs_schedule(scheduler, urgency, (PfsTask){probe_run, probe_release, probe});
}

TEST(the_most_urgent_task_goes_first)
{
    Probe later = {}, ahead = {}, demand = {};
    g_autoptr(PfsScheduler) scheduler = pfs_scheduler_new(1);
    send_probe(scheduler, PFS_LATER, &later);
    send_probe(scheduler, PFS_AHEAD, &ahead);
    send_probe(scheduler, PFS_DEMAND, &demand);
    pfs_scheduler_start(scheduler);
    WAIT_UNTIL(later.released);
    assert_true(demand.turn > 0 && demand.turn < ahead.turn && ahead.turn < later.turn);
}

TEST(only_some_tasks_need_a_core)
{
    Probe busy = {.held = true}, queued = {}, at_once = {}, idle = {};
    g_autoptr(PfsScheduler) scheduler = pfs_scheduler_new_started(1);
    send_probe(scheduler, PFS_LATER, &busy);
    send_probe(scheduler, PFS_AHEAD, &queued);
    send_probe(scheduler, PFS_AT_ONCE, &at_once);
    send_probe(scheduler, PFS_IDLE, &idle);
    WAIT_UNTIL(at_once.released && idle.released);
    pause_briefly();
    unsigned early_turn = queued.turn;
    busy.held = false;
    WAIT_UNTIL(queued.released);
    assert_int_equal(early_turn, 0);
    assert_int_equal(idle.policy, SCHED_IDLE);
    assert_int_not_equal(at_once.policy, SCHED_IDLE);
}

TEST(a_blocked_task_gives_up_its_core)
{
    Probe blocked = {.held = true, .blocks = true}, next = {};
    g_autoptr(PfsScheduler) scheduler = pfs_scheduler_new_started(1);
    send_probe(scheduler, PFS_LATER, &blocked);
    send_probe(scheduler, PFS_LATER, &next);
    WAIT_UNTIL(next.released);
    assert_false(blocked.released);
    blocked.held = false;
}

TEST(a_helper_comes_only_for_a_free_core)
{
    Probe helper = {.held = true}, queued = {};
    g_autoptr(PfsScheduler) scheduler = pfs_scheduler_new_started(1);
    PfsHelpers *helpers = pfs_scheduler_helpers(scheduler);
    {
        PFS_BUSY(scheduler);
        assert_false(helpers->recruit(helpers, probe_run, &helper));
    }
    assert_true(helpers->recruit(helpers, probe_run, &helper));
    assert_false(helpers->are_wanted_elsewhere(helpers));
    send_probe(scheduler, PFS_LATER, &queued);
    assert_true(helpers->are_wanted_elsewhere(helpers));
    helper.held = false;
}

TEST(a_stop_releases_tasks_without_running_them)
{
    Probe early = {}, late = {};
    g_autoptr(PfsScheduler) scheduler = pfs_scheduler_new(1);
    send_probe(scheduler, PFS_DEMAND, &early);
    assert_true(pfs_scheduler_check(scheduler, nullptr));
    pfs_scheduler_stop(scheduler);
    send_probe(scheduler, PFS_AT_ONCE, &late);
    assert_true(early.released && late.released && early.turn == 0 && late.turn == 0);
    assert_false(pfs_scheduler_check(scheduler, nullptr));
}

static pthread_key_t own_probe;

static void
release_slowly(void *probe)
{
    pause_briefly();
    probe_release(probe);
}

static void
leave_to_destructor(void *probe)
{
    pthread_setspecific(own_probe, probe);
    ((Probe *)probe)->turn = 1;
}

TEST(a_stop_waits_for_the_destructors_of_its_threads)
{
    Probe worker = {}, idle = {};
    pthread_key_create(&own_probe, release_slowly);
    g_autoptr(PfsScheduler) scheduler = pfs_scheduler_new_started(1);
    pfs_schedule(scheduler, PFS_LATER, (PfsTask){leave_to_destructor, nullptr, &worker});
    pfs_schedule(scheduler, PFS_IDLE, (PfsTask){leave_to_destructor, nullptr, &idle});
    WAIT_UNTIL(worker.turn > 0 && idle.turn > 0);
    pfs_scheduler_stop(scheduler);
    assert_true(worker.released && idle.released);
}

static void
count_call(void *calls, unsigned number)
{
    ((_Atomic unsigned *)calls)[number]++;
}

TEST(a_shared_loop_makes_each_call_once_with_or_without_workers)
{
    g_autoptr(PfsScheduler) working = pfs_scheduler_new_started(4);
    g_autoptr(PfsScheduler) unstarted = pfs_scheduler_new(4);
    _Atomic unsigned calls[1000] = {};
    pfs_share(working, G_N_ELEMENTS(calls), count_call, calls);
    pfs_share(unstarted, G_N_ELEMENTS(calls), count_call, calls);
    pfs_share(nullptr, G_N_ELEMENTS(calls), count_call, calls);
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
        assert_int_equal(calls[i], 3);
}

static void
meet(void *arrived, [[maybe_unused]] unsigned number)
{
    ++*(_Atomic unsigned *)arrived;
    WAIT_UNTIL(*(_Atomic unsigned *)arrived == 3);
}

TEST(a_shared_loop_uses_every_free_core)
{
    g_autoptr(PfsScheduler) scheduler = pfs_scheduler_new_started(3);
    _Atomic unsigned arrived = 0;
    pfs_share(scheduler, 3, meet, &arrived);
    assert_int_equal(arrived, 3);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_most_urgent_task_goes_first),
        cmocka_unit_test(only_some_tasks_need_a_core),
        cmocka_unit_test(a_blocked_task_gives_up_its_core),
        cmocka_unit_test(a_helper_comes_only_for_a_free_core),
        cmocka_unit_test(a_stop_releases_tasks_without_running_them),
        cmocka_unit_test(a_stop_waits_for_the_destructors_of_its_threads),
        cmocka_unit_test(a_shared_loop_makes_each_call_once_with_or_without_workers),
        cmocka_unit_test(a_shared_loop_uses_every_free_core),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
