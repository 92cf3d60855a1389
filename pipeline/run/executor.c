#include "pipeline/run/executor.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/threads.h"

struct fl_executor {
    fl_plan *plan;
    pthread_mutex_t lock;
    pthread_cond_t work, results;
    bool held; /* Until the first request or move, so that no row is made only for a restore to discard. */
    int started, probes_taken;
    pthread_t threads[];
};

/* Later segments come first, since they free the memory that earlier ones wait for. */
static bool claim(fl_executor *executor, fl_run *run)
{
    if (executor->held)
        return false;
    for (fl_segment *segment = executor->plan->last_segment; segment; segment = segment->upstream)
        if (fl_segment_claim(segment, run))
            return true;
    return false;
}

static bool needed_wakeup(fl_executor *executor)
{
    bool needs_wakeup = executor->plan->shared.needs_wakeup;
    executor->plan->shared.needs_wakeup = false;
    return needs_wakeup;
}

/* Under the lock. Probes are numbered as the threads are: the workers, and then the feed's. */
static fl_probe *take_probe(fl_executor *executor, bool for_feed)
{
    fl_profile *profile = executor->plan->environment.profile;
    return profile ? &profile->probes[for_feed ? profile->probe_count - 1 : executor->probes_taken++] : NULL;
}

static void wait_for_work(fl_executor *executor)
{
    fl_profile *profile = executor->plan->environment.profile;
    if (profile)
        fl_profile_count_idle(profile, 1);
    pthread_cond_wait(&executor->work, &executor->lock);
    if (profile)
        fl_profile_count_idle(profile, -1);
}

static void *work(void *argument)
{
    fl_executor *executor = argument;
    fl_plan *plan = executor->plan;
    fl_context context = { 0 };
    fl_row_allocator allocator = { .pool = plan->shared.pool };
    pthread_setname_np(pthread_self(), "feedline");
    pthread_mutex_lock(&executor->lock);
    fl_probe *probe = take_probe(executor, false);
    while (!plan->environment.cancelled) {
        fl_run run;
        bool claimed = claim(executor, &run), needs_wakeup = needed_wakeup(executor);
        if (!claimed && needs_wakeup)
            pthread_cond_signal(&executor->results);
        else if (!claimed)
            wait_for_work(executor);
        if (!claimed)
            continue;
        pthread_mutex_unlock(&executor->lock);
        if (needs_wakeup)
            pthread_cond_signal(&executor->results);
        /* There may be more to claim, and each worker that finds some wakes the next. */
        pthread_cond_signal(&executor->work);
        context.probe = fl_probe_for_run(probe, run.kind == FL_RUN_COUNT);
        fl_visit visit =
            FL_VISIT_BEGIN(context.probe, run.kind == FL_RUN_COUNT ? context.probe->profile->counting
                                                                   : context.probe->profile->batching);
        fl_run_do(&run, &context, &allocator);
        fl_visit_end(context.probe, visit);
        pthread_mutex_lock(&executor->lock);
        fl_run_finish(&run, &context);
    }
    pthread_mutex_unlock(&executor->lock);
    fl_row_allocator_free(&allocator);
    fl_context_free(&context);
    return NULL;
}

static void *read_feed(void *argument)
{
    fl_executor *executor = argument;
    fl_plan *plan = executor->plan;
    fl_context context = { 0 };
    pthread_setname_np(pthread_self(), "feedline-feed");
    pthread_mutex_lock(&executor->lock);
    context.probe = take_probe(executor, true);
    while (!plan->environment.cancelled) {
        if (executor->held || !fl_feed_read(plan->feed, &executor->lock, &context)) {
            pthread_cond_wait(&plan->feed->room, &executor->lock);
            continue;
        }
        pthread_cond_signal(plan->last_segment ? &executor->work : &executor->results);
    }
    pthread_mutex_unlock(&executor->lock);
    fl_context_free(&context);
    return NULL;
}

/* Under the lock. */
static void wake_all(fl_executor *executor)
{
    executor->held = false;
    pthread_cond_broadcast(&executor->work);
    if (executor->plan->feed)
        pthread_cond_signal(&executor->plan->feed->room);
}

fl_status fl_executor_start(fl_plan *plan, const fl_resume *resume, fl_executor **out, fl_error *err)
{
    int workers = plan->environment.workers, threads = workers + (plan->feed != NULL);
    *out = NULL;
    fl_status status =
        plan->environment.profile ? fl_profile_start(plan->environment.profile, threads, err) : FL_OK;
    if (status != FL_OK)
        return status;
    fl_executor *executor = malloc(sizeof *executor + (size_t)threads * sizeof(pthread_t));
    if (!executor)
        return fl_fail_memory(err);
    *executor = (fl_executor){ plan, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                               PTHREAD_COND_INITIALIZER, .held = true };
    plan->output->restore(plan->output, resume);
    for (; executor->started < threads; executor->started++) {
        status = fl_thread_start(&executor->threads[executor->started],
                                 executor->started < workers ? work : read_feed, executor, err);
        if (status != FL_OK) {
            fl_executor_stop(executor);
            return status;
        }
    }
    *out = executor;
    return FL_OK;
}

static bool has_unfinished_tasks(const fl_plan *plan)
{
    for (const fl_segment *segment = plan->last_segment; segment; segment = segment->upstream)
        for (const fl_task *task = segment->first; task; task = task->next)
            if (!task->done)
                return true;
    return false;
}

/* False once the time is up. The clock is read only by a caller that has to wait. */
static bool wait_for_results(fl_executor *executor, int64_t milliseconds, int64_t *deadline)
{
    if (milliseconds < 0)
        return pthread_cond_wait(&executor->results, &executor->lock) == 0;
    if (*deadline == 0)
        *deadline = fl_count_add(fl_now(), fl_count_multiply(milliseconds, FL_MILLISECOND));
    struct timespec time = fl_timespec(*deadline);
    return milliseconds > 0 &&
           pthread_cond_clockwait(&executor->results, &executor->lock, CLOCK_MONOTONIC, &time) == 0;
}

fl_status fl_executor_next(fl_executor *executor, int64_t milliseconds, fl_item *item, fl_error *err)
{
    fl_plan *plan = executor->plan;
    fl_status status = FL_TIMEOUT;
    int64_t deadline = 0;
    pthread_mutex_lock(&executor->lock);
    if (executor->held)
        wake_all(executor);
    do {
        if (plan->environment.cancelled)
            status = fl_fail(err, FL_ERR_CANCELLED, "the iterator was cancelled");
        else if (plan->output->next(plan->output, item))
            status = FL_OK;
        else if (plan->shared.failure != FL_OK && !has_unfinished_tasks(plan))
            status = fl_fail_with(err, plan->shared.failure, &plan->shared.error);
        if (needed_wakeup(executor))
            pthread_cond_signal(&executor->work);
        /* A caller whose time is up still counts as waiting. */
        if (plan->environment.profile)
            fl_profile_note_consumer(plan->environment.profile, status == FL_TIMEOUT);
    } while (status == FL_TIMEOUT && wait_for_results(executor, milliseconds, &deadline));
    pthread_mutex_unlock(&executor->lock);
    return status;
}

void fl_executor_restore(fl_executor *executor, const fl_resume *resume)
{
    pthread_mutex_lock(&executor->lock);
    executor->plan->output->restore(executor->plan->output, resume);
    /* A caller may restore only to see whether a state fits, and its functions must not run for that. */
    if (!executor->held || !executor->plan->environment.functions)
        wake_all(executor);
    pthread_mutex_unlock(&executor->lock);
}

void fl_executor_cancel(fl_executor *executor)
{
    pthread_mutex_lock(&executor->lock);
    executor->plan->environment.cancelled = true;
    wake_all(executor);
    pthread_cond_broadcast(&executor->results);
    pthread_mutex_unlock(&executor->lock);
}

void fl_executor_stop(fl_executor *executor)
{
    if (!executor)
        return;
    fl_executor_cancel(executor);
    for (int i = 0; i < executor->started; i++)
        pthread_join(executor->threads[i], NULL);
    pthread_cond_destroy(&executor->work);
    pthread_cond_destroy(&executor->results);
    pthread_mutex_destroy(&executor->lock);
    free(executor);
}
