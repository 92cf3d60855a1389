/* What held a run back, and what to try. */
#pragma once

#include "model/profile.h"
#include "storage/remote/traffic.h"

typedef struct fl_stage_total {
    int64_t time, calls;
} fl_stage_total;

/* A profile's probes added up. Times are in nanoseconds. */
typedef struct fl_totals {
    const fl_profile *profile;
    fl_stage_total *stages; /* By number. */
    int64_t storage_wait, cpu_wait, miss_time;
    int64_t busy; /* In stages or waiting on storage. */
    int workers;
    int64_t misses, later_misses; /* Delivered rows: all, and those after the iterator's first epoch. */
    fl_traffic traffic;
} fl_totals;

typedef struct fl_verdict {
    const char *bottleneck;
    const char *sentence; /* NULL if memory ran out. */
} fl_verdict;

fl_verdict fl_judge(const fl_totals *totals, fl_arena *arena);
