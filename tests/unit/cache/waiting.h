/* For tests in which another thread must get somewhere, or must not. */
#pragma once
#include "tests/unit/harness.h"

#define WAIT_UNTIL(condition)                                                                                \
    for (gint64 end = g_get_monotonic_time() + 30 * G_TIME_SPAN_SECOND; !(condition); g_usleep(500))         \
    assert_true(g_get_monotonic_time() < end)

/* Gives other threads the time to do what they should not. */
static inline void
pause_briefly(void)
{
    g_usleep(30 * G_TIME_SPAN_MILLISECOND);
}
