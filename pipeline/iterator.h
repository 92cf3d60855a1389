/* What an iterator can do beyond the public API. */
#pragma once

#include "pipeline/run/executor.h"

struct fl_iterator {
    fl_plan *plan;
    fl_executor *executor;
    unsigned fork_generation;
    fl_resume position; /* After the last item delivered, not the last prefetched. */
    int64_t samples, batches, counters[FL_COUNTERS];
    int64_t batches_per_epoch;
    fl_block *names; /* The columns' names one after another, shared with every batch. */
};

/* The position as JSON, to be released with free(). */
FL_NODISCARD fl_status fl_iterator_save(const fl_iterator *iterator, char **state, fl_error *err);

/* Refuses a state from another job, listing or number of shards. */
FL_NODISCARD fl_status fl_iterator_restore(fl_iterator *iterator, const char *state, fl_error *err);

/* Go to a batch of an epoch. A plan with gaps or cursors can only go to batch 0. */
FL_NODISCARD fl_status fl_iterator_seek(fl_iterator *iterator, int64_t epoch, int64_t batch, fl_error *err);
