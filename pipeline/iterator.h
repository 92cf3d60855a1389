/* An iterator is a running plan, and how far its caller has got. */
#pragma once

#include "pipeline/run/executor_layer.h"
#include "storage/remote/traffic.h"

struct fl_iterator {
    fl_plan *plan;
    fl_layer *top, *bottom;
    unsigned fork_generation;
    fl_resume position; /* After the last item delivered, not the last prefetched. */
    int64_t epochs;     /* To prepare, from the latest seek or restore. */
    int64_t samples, batches, counters[FL_COUNTERS];
    fl_traffic traffic;
    bool has_ended_an_epoch;
    int64_t later_misses; /* Cache misses after the first epoch. */
    int64_t batches_per_epoch;
    fl_hash started_from; /* The state that was last restored, if any. */
    char *restored;       /* For helpers: its text, until a seek. */
    bool is_helper;       /* Then it only computes, and stays where its brief has put it. */
    fl_block *names;      /* The columns' names one after another, shared with every batch. */
};

/* The plan that gives the next item. */
static inline fl_plan *fl_iterator_plan(const fl_iterator *iterator)
{
    return fl_executor_layer_plan(iterator->bottom, iterator->position.epoch);
}

/* As a layer's move(), except that the iterator takes over `finisher` even if it fails. */
FL_NODISCARD fl_status fl_iterator_move(fl_iterator *iterator, fl_resume position, fl_plan *finisher,
                                        fl_error *err);

/* For taking an item or moving: FL_ERR_USAGE in a helper, and as the next. */
FL_NODISCARD fl_status fl_iterator_check_use(const fl_iterator *iterator, fl_error *err);

/* FL_ERR_USAGE in a forked child, where the iterator's locks may be held for ever. */
FL_NODISCARD fl_status fl_iterator_check_process(const fl_iterator *iterator, fl_error *err);
