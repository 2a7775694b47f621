/* A file of its own, as the kernel's definition of sched_attr clashes with <sched.h>. */
#include "cache/work/time_slice.h"

#include <linux/sched/types.h>
#include <sys/syscall.h>
#include <unistd.h>

constexpr int SLICE_NANOSECONDS = 10000000;

void
pfs_ask_for_long_time_slices(void)
{
    struct sched_attr attributes;
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0)
        return;
    attributes.sched_runtime = SLICE_NANOSECONDS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}
