#include "pipeline/run/executor.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/threads.h"

typedef struct thread {
    fl_executor *executor;
    pthread_t handle;
    int number; /* The workers come first. */
} thread;

struct fl_executor {
    fl_plan *plan;
    fl_executor_shared *shared;
    bool held; /* Until the first request or move, so that no row is made only for a restore to discard. */
    int started;
    thread threads[];
};

static bool work_once(const fl_executor *executor, int own_thread, fl_worker *worker)
{
    for (fl_active *active = executor->shared->last; active && !executor->held; active = active->earlier)
        if (active->own_thread == own_thread && active->work(active, worker))
            return true;
    return false;
}

/* True if it was needed. */
static bool wake_others(fl_executor_shared *shared)
{
    if (!shared->needs_wakeup)
        return false;
    shared->needs_wakeup = false;
    pthread_cond_broadcast(&shared->own_work);
    return true;
}

static void wait_for_work(const fl_executor *executor)
{
    fl_profile *profile = executor->plan->environment.profile;
    if (profile)
        fl_profile_count_idle(profile, 1);
    pthread_cond_wait(&executor->shared->work, &executor->shared->lock);
    if (profile)
        fl_profile_count_idle(profile, -1);
}

static void *work(void *argument)
{
    const thread *self = argument;
    fl_executor_shared *shared = self->executor->shared;
    fl_environment *environment = &self->executor->plan->environment;
    int own_thread = FL_MAX(self->number + 1 - shared->workers, 0);
    fl_worker worker = { .allocator.pool = shared->pool,
                         .probe = environment->profile ? &environment->profile->probes[self->number] : NULL };
    pthread_setname_np(pthread_self(), own_thread ? "feedline-feed" : "feedline");
    pthread_mutex_lock(&shared->lock);
    while (!environment->cancelled) {
        if (work_once(self->executor, own_thread, &worker))
            continue;
        if (wake_others(shared)) {
            pthread_cond_signal(&shared->results);
            if (own_thread)
                pthread_cond_signal(&shared->work);
        } else if (own_thread) {
            pthread_cond_wait(&shared->own_work, &shared->lock);
        } else {
            wait_for_work(self->executor);
        }
    }
    pthread_mutex_unlock(&shared->lock);
    fl_row_allocator_free(&worker.allocator);
    fl_context_free(&worker.context);
    return NULL;
}

/* Under the lock. */
static void wake_all(fl_executor *executor)
{
    executor->held = false;
    pthread_cond_broadcast(&executor->shared->work);
    pthread_cond_broadcast(&executor->shared->own_work);
}

fl_status fl_executor_start(fl_plan *plan, const fl_resume *resume, fl_executor **out, fl_error *err)
{
    int threads = plan->shared.workers + plan->shared.own_threads;
    *out = NULL;
    fl_status status =
        plan->environment.profile ? fl_profile_start(plan->environment.profile, threads, err) : FL_OK;
    if (status != FL_OK)
        return status;
    fl_executor *executor = malloc(sizeof *executor + (size_t)threads * sizeof(thread));
    if (!executor)
        return fl_fail_memory(err);
    *executor = (fl_executor){ plan, &plan->shared, .held = true };
    plan->output->restore(plan->output, resume);
    for (; executor->started < threads; executor->started++) {
        thread *next = &executor->threads[executor->started];
        *next = (thread){ executor, .number = executor->started };
        status = fl_thread_start(&next->handle, work, next, err);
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
    const fl_active *active = plan->shared.last;
    while (active && active->unfinished == 0)
        active = active->earlier;
    return active != NULL;
}

/* False once the time is up. The clock is read only by a caller that has to wait. */
static bool wait_for_results(fl_executor *executor, int64_t milliseconds, int64_t *deadline)
{
    if (milliseconds < 0)
        return pthread_cond_wait(&executor->shared->results, &executor->shared->lock) == 0;
    if (*deadline == 0)
        *deadline = fl_count_add(fl_now(), fl_count_multiply(milliseconds, FL_MILLISECOND));
    struct timespec time = fl_timespec(*deadline);
    return milliseconds > 0 && pthread_cond_clockwait(&executor->shared->results, &executor->shared->lock,
                                                      CLOCK_MONOTONIC, &time) == 0;
}

fl_status fl_executor_next(fl_executor *executor, int64_t milliseconds, fl_item *item, fl_error *err)
{
    fl_plan *plan = executor->plan;
    fl_status status = FL_TIMEOUT;
    int64_t deadline = 0;
    pthread_mutex_lock(&executor->shared->lock);
    if (executor->held)
        wake_all(executor);
    do {
        if (plan->environment.cancelled)
            status = fl_fail(err, FL_ERR_CANCELLED, "the iterator was cancelled");
        else if (plan->output->next(plan->output, item))
            status = FL_OK;
        else if (plan->shared.failure != FL_OK && !has_unfinished_tasks(plan))
            status = fl_fail_with(err, plan->shared.failure, &plan->shared.error);
        if (wake_others(executor->shared))
            pthread_cond_signal(&executor->shared->work);
        /* A caller whose time is up still counts as waiting. */
        if (plan->environment.profile)
            fl_profile_note_consumer(plan->environment.profile, status == FL_TIMEOUT);
    } while (status == FL_TIMEOUT && wait_for_results(executor, milliseconds, &deadline));
    pthread_mutex_unlock(&executor->shared->lock);
    return status;
}

void fl_executor_restore(fl_executor *executor, const fl_resume *resume)
{
    pthread_mutex_lock(&executor->shared->lock);
    executor->plan->output->restore(executor->plan->output, resume);
    /* A caller may restore only to see whether a state fits, and its functions must not run for that. */
    if (!executor->held || !executor->plan->environment.functions)
        wake_all(executor);
    pthread_mutex_unlock(&executor->shared->lock);
}

void fl_executor_cancel(fl_executor *executor)
{
    pthread_mutex_lock(&executor->shared->lock);
    executor->plan->environment.cancelled = true;
    wake_all(executor);
    pthread_cond_broadcast(&executor->shared->results);
    pthread_mutex_unlock(&executor->shared->lock);
}

void fl_executor_stop(fl_executor *executor)
{
    if (!executor)
        return;
    fl_executor_cancel(executor);
    for (int i = 0; i < executor->started; i++)
        pthread_join(executor->threads[i].handle, NULL);
    free(executor);
}
