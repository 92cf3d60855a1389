#include "pipeline/iterator.h"

#include <stdlib.h>

#include "core/threads.h"
#include "pipeline/handoff.h"

static fl_status count_batches(fl_iterator *iterator, fl_error *err)
{
    fl_source *whole = iterator->plan->whole;
    int64_t count = FL_ENDLESS;
    fl_status status = whole && whole->counted ? fl_source_reach(whole, FL_ENDLESS, &count, err) : FL_OK;
    iterator->batches_per_epoch = count == FL_ENDLESS ? -1 : count;
    return status;
}

fl_status fl_iterator_create(const fl_job *job, fl_iterator **out, fl_error *err)
{
    *out = NULL;
    fl_iterator *iterator = calloc(1, sizeof *iterator);
    if (!iterator)
        return fl_fail_memory(err);
    iterator->fork_generation = fl_fork_generation();
    iterator->position.end_epoch = iterator->epochs = job->epochs ? job->epochs : FL_ENDLESS;
    fl_status status = fl_plan_create(job, FL_TO_RUN, &iterator->plan, err);
    if (status == FL_OK)
        status =
            fl_handoff_names(&iterator->plan->schema, iterator->plan->workshop.pool, &iterator->names, err);
    if (status == FL_OK)
        status = count_batches(iterator, err);
    if (status == FL_OK)
        status = fl_executor_start(iterator->plan, &iterator->position, &iterator->executor, err);
    if (status == FL_OK)
        *out = iterator;
    else
        fl_iterator_free(iterator);
    return status;
}

static bool is_inherited(const fl_iterator *iterator)
{
    return iterator->fork_generation != fl_fork_generation();
}

static fl_status deliver(fl_iterator *iterator, fl_item *item, fl_batch **out, fl_error *err)
{
    for (int i = 0; i < FL_COUNTERS; i++)
        iterator->counters[i] += item->counters[i];
    fl_status status = fl_effects_run(&item->effects, err);
    if (item->status == FL_END) {
        iterator->position.epoch++;
        iterator->position.progress = (fl_progress){ 0 };
    } else {
        iterator->position.progress = item->after;
    }
    if (status == FL_OK)
        status = fl_item_status(item, err);
    if (status == FL_OK)
        status = fl_handoff_batch(item, iterator->names, out, err);
    if (status == FL_OK) {
        iterator->samples += item->row.samples;
        iterator->batches++;
    }
    return status;
}

fl_status fl_iterator_next_within(fl_iterator *iterator, int64_t milliseconds, fl_batch **out, fl_error *err)
{
    *out = NULL;
    if (is_inherited(iterator))
        return fl_fail(err, FL_ERR_USAGE,
                       "this iterator was made before a fork, and its workers stayed with the parent; "
                       "make a new one in the child");
    if (iterator->position.epoch >= iterator->position.end_epoch)
        return FL_END;
    fl_item item;
    fl_status status = fl_executor_next(iterator->executor, milliseconds, &item, err);
    fl_plan_deliver_warnings(iterator->plan);
    if (status != FL_OK)
        return status;
    status = deliver(iterator, &item, out, err);
    fl_item_release(&item);
    return status;
}

fl_status fl_iterator_next(fl_iterator *iterator, fl_batch **out, fl_error *err)
{
    return fl_iterator_next_within(iterator, -1, out, err);
}

void fl_iterator_cancel(fl_iterator *iterator)
{
    if (!is_inherited(iterator))
        fl_executor_cancel(iterator->executor);
}

int64_t fl_iterator_statistic(const fl_iterator *iterator, fl_statistic statistic)
{
    const int64_t figures[] = {
        [FL_STAT_SAMPLES] = iterator->samples,
        [FL_STAT_BATCHES] = iterator->batches,
        [FL_STAT_ERRORS] = iterator->counters[FL_COUNT_ERRORS],
        [FL_STAT_CACHE_MEMORY_HITS] = iterator->counters[FL_COUNT_MEMORY_HITS],
        [FL_STAT_CACHE_DISK_HITS] = iterator->counters[FL_COUNT_DISK_HITS],
        [FL_STAT_CACHE_MISSES] = iterator->counters[FL_COUNT_MISSES],
        [FL_STAT_BATCHES_PER_EPOCH] = iterator->batches_per_epoch,
    };
    return (size_t)statistic < FL_COUNT_OF(figures) ? figures[statistic] : -1;
}

void fl_iterator_free(fl_iterator *iterator)
{
    /* In a forked child its locks may be held for ever, and its cache connection is the parent's. */
    if (!iterator || is_inherited(iterator))
        return;
    fl_executor_stop(iterator->executor);
    fl_block_release(iterator->names);
    fl_plan_free(iterator->plan);
    free(iterator);
}
