#include "pipeline/iterator.h"

#include <stdlib.h>
#include <string.h>

#include "base/threads.h"
#include "pipeline/handoff.h"
#include "pipeline/plan/inputs.h"
#include "pipeline/plan/sharing.h"
#include "pipeline/sink/sink.h"

static fl_status count_batches(fl_iterator *iterator, fl_error *err)
{
    fl_source *counter = iterator->plan->counter;
    int64_t count = FL_ENDLESS;
    fl_status status =
        counter && counter->counted ? fl_source_reach(counter, FL_ENDLESS, &count, err) : FL_OK;
    iterator->batches_per_epoch = count == FL_ENDLESS ? -1 : count;
    return status;
}

static fl_status start(fl_iterator *iterator, const fl_job *job, fl_error *err)
{
    fl_status status = job->stream.name ? fl_serving_open(job, &iterator->serving, err) : FL_OK;
    if (status == FL_OK)
        status = fl_plan_create(job, FL_TO_RUN, &iterator->plan, err);
    if (status != FL_OK)
        return status;
    fl_plan *plan = iterator->plan;
    if (plan->sink)
        iterator->position.end_epoch = iterator->epochs = 1;
    status = fl_handoff_names(&plan->schema, plan->shared.pool, &iterator->names, err);
    if (status == FL_OK)
        status = count_batches(iterator, err);
    if (status == FL_OK && iterator->serving)
        status = fl_serving_start(iterator->serving, plan, iterator->batches_per_epoch, err);
    /* Such an executor is never moved, so it could not be told of a later end. */
    fl_resume first = { .end_epoch = fl_source_is_read_once(plan->reader) ? FL_ENDLESS : iterator->epochs };
    return status == FL_OK ? fl_executor_start(plan, &first, &iterator->executor, err) : status;
}

fl_status fl_iterator_create(const fl_job *job, fl_iterator **out, fl_error *err)
{
    *out = NULL;
    fl_iterator *iterator = calloc(1, sizeof *iterator);
    if (!iterator)
        return fl_fail_memory(err);
    iterator->fork_generation = fl_fork_generation();
    iterator->resumed_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    iterator->position.end_epoch = iterator->epochs = job->epochs ? job->epochs : FL_ENDLESS;
    fl_error cause;
    fl_status status = start(iterator, job, &cause);
    if (status != FL_OK) {
        fl_serving_fail(iterator->serving, &cause);
        fl_iterator_free(iterator);
        return fl_fail(err, status, "%s", cause.message);
    }
    *out = iterator;
    return FL_OK;
}

static bool is_inherited(const fl_iterator *iterator)
{
    return iterator->fork_generation != fl_fork_generation();
}

fl_status fl_iterator_check_process(const fl_iterator *iterator, fl_error *err)
{
    if (is_inherited(iterator))
        return fl_fail(err, FL_ERR_USAGE,
                       "this iterator was made before a fork, and its workers stayed with the parent; "
                       "make a new one in the child");
    return FL_OK;
}

static void free_running(fl_running *running)
{
    fl_executor_stop(running->executor);
    fl_plan_free(running->plan);
    *running = (fl_running){ 0 };
}

/* The one that it replaces becomes `ended`, which must be empty. */
static void replace_resumed(fl_iterator *iterator, fl_running next)
{
    pthread_mutex_lock(&iterator->resumed_lock);
    iterator->ended = iterator->resumed;
    iterator->resumed = next;
    if (next.executor && iterator->plan->environment.cancelled)
        fl_executor_cancel(next.executor);
    pthread_mutex_unlock(&iterator->resumed_lock);
}

static fl_status check_movable(const fl_iterator *iterator, fl_error *err)
{
    if (iterator->plan->sink)
        return fl_fail(err, FL_ERR_USAGE,
                       "a job with an output needs no state: run it again, and it keeps the finished files");
    if (fl_source_is_read_once(iterator->plan->reader) && iterator->serving)
        return fl_fail(err, FL_ERR_USAGE, "an iterator that serves one stream from another cannot be moved");
    return FL_OK;
}

fl_status fl_iterator_move(fl_iterator *iterator, fl_resume position, fl_plan *other, fl_error *err)
{
    fl_running resumed = { other };
    fl_resume rest = { position.epoch, position.epoch + 1, position.progress };
    position.end_epoch = fl_count_add(position.epoch, iterator->epochs);
    fl_status status = check_movable(iterator, err);
    if (status == FL_OK && other)
        status = fl_executor_start(other, &rest, &resumed.executor, err);
    if (status == FL_OK && fl_source_is_read_once(iterator->plan->reader))
        status = fl_forward_move(&iterator->forward, &position, err);
    if (status != FL_OK) {
        free_running(&resumed);
        return status;
    }
    iterator->position = position;
    static const fl_progress start;
    iterator->plan->environment.goes_on =
        position.epoch > 0 || memcmp(&position.progress, &start, sizeof start) != 0;
    if (other)
        other->environment.goes_on = true;
    if (fl_source_is_read_once(iterator->plan->reader))
        return FL_OK;
    fl_serving_forget(iterator->serving);
    free_running(&iterator->ended);
    replace_resumed(iterator, resumed);
    free_running(&iterator->ended);
    /* The two share the caller's functions, so the usual plan rests until the other has ended. */
    fl_executor_restore(iterator->executor,
                        other ? &(fl_resume){ rest.end_epoch, rest.end_epoch } : &position);
    return FL_OK;
}

static fl_status take_item(fl_iterator *iterator, int64_t milliseconds, fl_item *item, fl_error *err)
{
    if (!iterator->serving && fl_source_is_read_once(iterator->plan->reader))
        return fl_forward_next(&iterator->forward, iterator->executor, &iterator->position, milliseconds,
                               item, err);
    fl_executor *executor = iterator->resumed.executor ? iterator->resumed.executor : iterator->executor;
    if (!iterator->serving)
        return fl_executor_next(executor, milliseconds, item, err);
    bool in_last_epoch = iterator->position.epoch + 1 == iterator->position.end_epoch;
    return fl_serving_next(iterator->serving, executor, milliseconds, in_last_epoch, item, err);
}

static fl_status deliver(fl_iterator *iterator, fl_item *item, fl_batch **out, fl_error *err)
{
    for (int i = 0; i < FL_COUNTERS; i++)
        iterator->counters[i] += item->counters[i];
    iterator->later_misses += iterator->has_ended_an_epoch ? item->counters[FL_COUNT_MISSES] : 0;
    iterator->has_ended_an_epoch |= item->status == FL_END;
    fl_status status = fl_effects_run(&item->effects, err);
    fl_resume_advance(&iterator->position, item);
    if (status == FL_OK)
        status = fl_item_status(item, err);
    if (iterator->plan->sink) {
        status = fl_sink_take(iterator->plan->sink, item, status, err);
        fl_plan_deliver_warnings(iterator->plan);
    }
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
    if (fl_iterator_check_process(iterator, err) != FL_OK)
        return FL_ERR_USAGE;
    fl_status status = iterator->plan->sink ? fl_sink_status(iterator->plan->sink, err) : FL_OK;
    if (status == FL_OK)
        status = fl_inputs_check_again(iterator->plan, err);
    if (status != FL_OK)
        return status;
    if (iterator->position.epoch >= iterator->position.end_epoch)
        return FL_END;
    /* Joining threads is a wait, and they may need a lock that a caller who only looks still holds. */
    if (milliseconds != 0)
        free_running(&iterator->ended);
    fl_item item;
    fl_plan *plan = iterator->plan;
    if (fl_source_is_read_once(plan->reader))
        plan->environment.is_awaited = true;
    status = take_item(iterator, milliseconds, &item, err);
    /* A caller whose time ran out is about to ask again, unless it was only looking. */
    if (fl_source_is_read_once(plan->reader))
        plan->environment.is_awaited = status == FL_TIMEOUT && milliseconds > 0;
    fl_plan_deliver_warnings(fl_iterator_plan(iterator));
    if (status != FL_OK)
        return status;
    /* A sink keeps the message for later calls, even if this caller wants none. */
    fl_error unwanted;
    status = deliver(iterator, &item, out, err ? err : &unwanted);
    bool ends_resumed = item.status == FL_END && iterator->resumed.plan;
    fl_item_release(&item);
    if (ends_resumed) {
        replace_resumed(iterator, (fl_running){ 0 });
        fl_executor_restore(iterator->executor, &iterator->position);
    }
    return status;
}

fl_status fl_iterator_next(fl_iterator *iterator, fl_batch **out, fl_error *err)
{
    return fl_iterator_next_within(iterator, -1, out, err);
}

void fl_iterator_cancel(fl_iterator *iterator)
{
    if (is_inherited(iterator))
        return;
    fl_executor_cancel(iterator->executor);
    pthread_mutex_lock(&iterator->resumed_lock);
    if (iterator->resumed.executor)
        fl_executor_cancel(iterator->resumed.executor);
    pthread_mutex_unlock(&iterator->resumed_lock);
}

int64_t fl_iterator_statistic(const fl_iterator *iterator, fl_statistic statistic)
{
    if (statistic == FL_STAT_UNEQUAL_SHARDS)
        return fl_sharing_is_unequal(iterator->plan);
    const int64_t figures[] = {
        [FL_STAT_SAMPLES] = iterator->samples,
        [FL_STAT_BATCHES] = iterator->batches,
        [FL_STAT_ERRORS] = iterator->counters[FL_COUNT_ERRORS],
        [FL_STAT_CACHE_MEMORY_HITS] = iterator->counters[FL_COUNT_MEMORY_HITS],
        [FL_STAT_CACHE_DISK_HITS] = iterator->counters[FL_COUNT_DISK_HITS],
        [FL_STAT_CACHE_MISSES] = iterator->counters[FL_COUNT_MISSES],
        [FL_STAT_BATCHES_PER_EPOCH] = iterator->batches_per_epoch,
        [FL_STAT_CACHE_ID] = iterator->plan->cache_id,
        [FL_STAT_RANK] = iterator->plan->environment.process.id,
        [FL_STAT_RANKS] = iterator->plan->environment.process.count,
        [FL_STAT_AGREEMENT_KEY] = iterator->plan->agreement.subject,
        [FL_STAT_AGREEMENT_VALUE] = iterator->plan->agreement.seeds,
    };
    return (size_t)statistic < FL_COUNT_OF(figures) ? figures[statistic] : -1;
}

void fl_iterator_free(fl_iterator *iterator)
{
    /* In a forked child its locks may be held for ever, and its cache connection is the parent's. */
    if (!iterator || is_inherited(iterator))
        return;
    fl_executor_stop(iterator->executor);
    fl_forward_free(&iterator->forward);
    fl_serving_close(iterator->serving);
    free_running(&iterator->resumed);
    free_running(&iterator->ended);
    fl_block_release(iterator->names);
    fl_plan_free(iterator->plan);
    free(iterator);
}
