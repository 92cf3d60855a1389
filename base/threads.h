/* Threads that leave the host program alone. */
#pragma once

#include <pthread.h>

#include "base/error.h"

/* The thread blocks every signal but its own faults, so the host's handlers run on the host's threads. */
FL_NODISCARD fl_status fl_thread_start(pthread_t *thread, void *(*run)(void *), void *argument,
                                       fl_error *err);

/* Call `run` for each index in [0, count) on up to `threads` threads, the caller's among them. For scans. */
void fl_parallel_for(int threads, int64_t count, void (*run)(void *argument, int64_t index), void *argument);

/* The same for calls that may fail. The lowest index's failure is given; higher ones may not run. */
FL_NODISCARD fl_status fl_parallel_try(int threads, int64_t count,
                                       fl_status (*run)(void *argument, int64_t index, fl_error *err),
                                       void *argument, fl_error *err);

/* Differs in a forked child from what the parent saw. Unlike getpid(), it makes no system call. */
unsigned fl_fork_generation(void);
