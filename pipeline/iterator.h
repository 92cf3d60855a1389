/* An iterator is a running plan, and how far its caller has got. */
#pragma once

#include "pipeline/run/executor.h"

struct fl_iterator {
    fl_plan *plan;
    fl_executor *executor;
    unsigned fork_generation;
    fl_resume position; /* After the last item delivered, not the last prefetched. */
    int64_t epochs;     /* To prepare, from the latest seek or restore. */
    int64_t samples, batches, counters[FL_COUNTERS];
    int64_t batches_per_epoch;
    fl_block *names; /* The columns' names one after another, shared with every batch. */
};
