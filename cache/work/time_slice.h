/* Keeps a worker from delaying the threads that answer reads. An idle priority would do that best, but on a
 * busy machine it would starve a worker that a reader has come to wait for. */
#pragma once

/* Asks for long time slices for this thread. Since Linux 6.12 a thread that wakes with a usual slice then
 * runs at once, while the shares of the CPU stay as they are. Older kernels ignore it. */
void pfs_ask_for_long_time_slices(void);
