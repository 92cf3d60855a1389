/* An iterator is a running plan, and how far its caller has got. */
#pragma once

#include <pthread.h>

#include "pipeline/forward.h"
#include "pipeline/serving.h"

/* A plan with its workers. */
typedef struct fl_running {
    fl_plan *plan;
    fl_executor *executor;
} fl_running;

struct fl_iterator {
    fl_plan *plan;
    fl_executor *executor;
    fl_running resumed; /* Zeroed, unless it finishes an epoch that a state laid out otherwise than `plan`. */
    fl_running ended;   /* What `resumed` was, until a call that may wait for its threads. */
    pthread_mutex_t resumed_lock; /* Against fl_iterator_cancel(). */
    fl_serving *serving;          /* NULL unless it is a stream's producer. */
    unsigned fork_generation;
    fl_resume position; /* After the last item delivered, not the last prefetched. */
    fl_forward forward; /* Used if the source can be read only once. */
    int64_t epochs;     /* To prepare, from the latest seek or restore. */
    int64_t samples, batches, counters[FL_COUNTERS];
    bool has_ended_an_epoch;
    int64_t later_misses; /* Of the cache, since then. */
    int64_t batches_per_epoch;
    fl_hash started_from; /* The state that was last restored, if any. */
    fl_block *names;      /* The columns' names one after another, shared with every batch. */
};

/* The plan that gives the next item. */
static inline fl_plan *fl_iterator_plan(const fl_iterator *iterator)
{
    return iterator->resumed.plan ? iterator->resumed.plan : iterator->plan;
}

/*
 * Where the source can be read only once, this refuses to go back, and later waits skip what lies between.
 * `other` is NULL, or a plan for the rest of that epoch, which the iterator takes over even if it fails.
 */
FL_NODISCARD fl_status fl_iterator_move(fl_iterator *iterator, fl_resume position, fl_plan *other,
                                        fl_error *err);

/* FL_ERR_USAGE in a forked child, where the iterator's locks may be held for ever. */
FL_NODISCARD fl_status fl_iterator_check_process(const fl_iterator *iterator, fl_error *err);
