#include "pipeline/iterator.h"

#include <stdlib.h>
#include <string.h>

#include "base/threads.h"
#include "pipeline/handoff.h"
#include "pipeline/helpers/brief.h"
#include "pipeline/helpers/inbox.h"
#include "pipeline/plan/elastic.h"
#include "pipeline/plan/inputs.h"
#include "pipeline/plan/planner.h"
#include "pipeline/sink/sink.h"
#include "pipeline/stages/cache.h"
#include "pipeline/stream/forward.h"
#include "pipeline/stream/serving.h"

enum {
    WARNING_MILLISECONDS = 500
};

static fl_status count_batches(fl_iterator *iterator, fl_error *err)
{
    fl_source *counter = iterator->plan->counter;
    int64_t count = FL_ENDLESS;
    fl_status status =
        counter && counter->counted ? fl_source_reach(counter, FL_ENDLESS, &count, err) : FL_OK;
    iterator->batches_per_epoch = count == FL_ENDLESS ? -1 : count;
    return status;
}

static fl_status make_plan(fl_iterator *iterator, const fl_job *job, fl_error *err)
{
    fl_status status = fl_plan_create(job, FL_TO_RUN, &iterator->plan, err);
    if (status != FL_OK)
        return status;
    fl_plan *plan = iterator->plan;
    iterator->position.end_epoch = iterator->epochs = plan->sink ? 1 : job->epochs ? job->epochs : FL_ENDLESS;
    status = fl_handoff_names(&plan->schema, plan->executor.pool, &iterator->names, err);
    return status == FL_OK ? count_batches(iterator, err) : status;
}

/* Each layer leaves itself out if the job does not call for it. */
static fl_status start(fl_iterator *iterator, const fl_job *job, fl_error *err)
{
    fl_serving *serving;
    fl_status status = fl_serving_open(job, &serving, err);
    if (status == FL_OK)
        status = make_plan(iterator, job, err);
    if (status == FL_OK)
        status = fl_executor_layer_create(iterator->plan, &iterator->position, &iterator->bottom, err);
    iterator->top = iterator->bottom;
    if (status == FL_OK)
        fl_inbox_wrap(iterator->plan, &iterator->position, &iterator->top);
    if (status == FL_OK)
        status = fl_forward_wrap(iterator->plan, &iterator->top, err);
    if (status == FL_OK)
        status = fl_serving_wrap(serving, iterator->plan, iterator->epochs, iterator->batches_per_epoch,
                                 &iterator->top, err);
    if (status == FL_OK)
        fl_sink_wrap(iterator->plan, &iterator->top);
    else
        fl_serving_abandon(serving, err);
    return status;
}

static void destroy(fl_iterator *iterator)
{
    if (iterator->top)
        iterator->top->free(iterator->top);
    fl_block_release(iterator->names);
    free(iterator->restored);
    fl_plan_free(iterator->plan);
    free(iterator);
}

fl_status fl_iterator_create(const fl_job *job, fl_iterator **out, fl_error *err)
{
    *out = NULL;
    fl_iterator *iterator = calloc(1, sizeof *iterator);
    if (!iterator)
        return fl_fail_memory(err);
    iterator->fork_generation = fl_fork_generation();
    fl_error cause;
    fl_status status = start(iterator, job, &cause);
    if (status == FL_OK && job->brief)
        status = fl_brief_check(job->brief, iterator->plan, &cause);
    if (status == FL_OK && job->brief && job->brief->state)
        status = fl_iterator_restore(iterator, job->brief->state, &cause);
    iterator->is_helper = job->brief != NULL;
    if (status != FL_OK) {
        destroy(iterator);
        return fl_fail_with(err, status, &cause);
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

fl_status fl_iterator_check_use(const fl_iterator *iterator, fl_error *err)
{
    if (iterator->is_helper)
        return fl_fail(err, FL_ERR_USAGE, "a helper has no batches of its own; call fl_iterator_compute()");
    return fl_iterator_check_process(iterator, err);
}

fl_status fl_iterator_move(fl_iterator *iterator, fl_resume position, fl_plan *finisher, fl_error *err)
{
    static const fl_progress start;
    position.end_epoch = fl_count_add(position.epoch, iterator->epochs);
    fl_status status = iterator->top->move(iterator->top, &position, finisher, err);
    if (status != FL_OK) {
        fl_plan_free(finisher);
        return status;
    }
    iterator->position = position;
    iterator->plan->environment.goes_on =
        position.epoch > 0 || memcmp(&position.progress, &start, sizeof start) != 0;
    if (finisher)
        finisher->environment.goes_on = true;
    return FL_OK;
}

/* A request for a later epoch is set aside a moment before it is counted, so the figures could dip. */
static void note_traffic(fl_iterator *iterator)
{
    fl_environment *own = &iterator->plan->environment, *giver = &fl_iterator_plan(iterator)->environment;
    if (giver != own)
        fl_traffic_hand_over(giver, own);
    if (own->storage.requests == 0)
        return;
    fl_traffic now = fl_traffic_of(own, iterator->position.epoch);
    now.requests = FL_MAX(now.requests, iterator->traffic.requests);
    now.bytes = FL_MAX(now.bytes, iterator->traffic.bytes);
    iterator->traffic = now;
}

static fl_status deliver(fl_iterator *iterator, fl_item *item, fl_batch **out, fl_error *err)
{
    note_traffic(iterator);
    for (int i = 0; i < FL_COUNTERS; i++)
        iterator->counters[i] += item->counters[i];
    iterator->later_misses += iterator->has_ended_an_epoch ? item->counters[FL_COUNT_MISSES] : 0;
    iterator->has_ended_an_epoch |= item->status == FL_END;
    fl_status status = fl_effects_run(&item->effects, err);
    fl_resume_advance(&iterator->position, item);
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
    if (fl_iterator_check_use(iterator, err) != FL_OK)
        return FL_ERR_USAGE;
    fl_status status = fl_inputs_check_again(iterator->plan, err);
    if (status != FL_OK)
        return status;
    if (iterator->position.epoch >= iterator->position.end_epoch)
        return FL_END;
    fl_item item;
    /* An endless wait is broken up, so that the warning of an outage comes while it lasts. */
    do {
        status = iterator->top->next(iterator->top, milliseconds < 0 ? WARNING_MILLISECONDS : milliseconds,
                                     &item, err);
        fl_plan_deliver_warnings(fl_iterator_plan(iterator));
    } while (status == FL_TIMEOUT && milliseconds < 0);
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
        fl_executor_layer_cancel(iterator->bottom);
}

void fl_iterator_drop_function_caches(const fl_iterator *iterator)
{
    for (const fl_function_cache *each = iterator->plan->function_caches; each; each = each->next)
        fl_cache_stage_drop(each->params, each->id);
}

int64_t fl_iterator_statistic(const fl_iterator *iterator, fl_statistic statistic)
{
    if (statistic == FL_STAT_UNEQUAL_SHARDS)
        return fl_elastic_is_unequal(iterator->plan);
    const fl_inbox *inbox = iterator->plan->inbox;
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
        [FL_STAT_STORAGE_REQUESTS] = iterator->traffic.requests,
        [FL_STAT_STORAGE_BYTES] = iterator->traffic.bytes,
        [FL_STAT_STORAGE_RETRIES] = iterator->traffic.retries,
        [FL_STAT_STORAGE_WAIT_MICROSECONDS] = iterator->traffic.waited / FL_MICROSECOND,
        [FL_STAT_FIRST_OPEN_TICKET] = inbox ? fl_inbox_first_open(inbox) : 0,
        [FL_STAT_AWAITED_TICKET] = inbox ? fl_inbox_awaited(inbox) : -1,
    };
    return (size_t)statistic < FL_COUNT_OF(figures) ? figures[statistic] : -1;
}

void fl_iterator_free(fl_iterator *iterator)
{
    /* In a forked child its locks may be held for ever, and its cache connection is the parent's. */
    if (iterator && !is_inherited(iterator))
        destroy(iterator);
}
