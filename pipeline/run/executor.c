#include "pipeline/run/executor.h"

#include "base/threads.h"
#include "pipeline/run/scout.h"

typedef struct fl_executor_thread {
    fl_executor *executor;
    pthread_t handle;
    int number; /* The workers come first. */
} thread;

static bool work_once(const fl_executor *executor, int own_thread, fl_worker *worker)
{
    for (fl_active *active = executor->last; active && executor->is_running; active = active->earlier)
        if (active->own_thread == own_thread && active->work(active, worker))
            return true;
    return false;
}

/* True if it was needed. */
static bool wake_others(fl_executor *executor)
{
    if (!executor->needs_wakeup)
        return false;
    executor->needs_wakeup = false;
    pthread_cond_broadcast(&executor->own_work);
    return true;
}

static void wait_for_work(fl_executor *executor)
{
    fl_profile *profile = executor->environment->profile;
    if (profile)
        fl_profile_count_idle(profile, 1);
    pthread_cond_wait(&executor->work, &executor->lock);
    if (profile)
        fl_profile_count_idle(profile, -1);
}

static void *work(void *argument)
{
    const thread *self = argument;
    fl_executor *executor = self->executor;
    fl_environment *environment = executor->environment;
    int own_thread = FL_MAX(self->number + 1 - environment->workers, 0);
    fl_worker worker = { .allocator.pool = executor->pool,
                         .probe = environment->profile ? &environment->profile->probes[self->number] : NULL };
    pthread_setname_np(pthread_self(), own_thread ? "feedline-feed" : "feedline");
    pthread_mutex_lock(&executor->lock);
    while (!environment->cancelled) {
        if (work_once(executor, own_thread, &worker))
            continue;
        fl_context_rest(&worker.context);
        if (wake_others(executor)) {
            pthread_cond_signal(&executor->results);
            if (own_thread)
                pthread_cond_signal(&executor->work);
        } else if (own_thread) {
            pthread_cond_wait(&executor->own_work, &executor->lock);
        } else {
            wait_for_work(executor);
        }
    }
    pthread_mutex_unlock(&executor->lock);
    fl_row_allocator_free(&worker.allocator);
    fl_context_free(&worker.context);
    return NULL;
}

/* Under the lock. */
static void wake_all(fl_executor *executor)
{
    executor->is_running = true;
    pthread_cond_broadcast(&executor->work);
    pthread_cond_broadcast(&executor->own_work);
}

fl_status fl_executor_start(fl_executor *executor, const fl_resume *resume, fl_error *err)
{
    fl_environment *environment = executor->environment;
    int count = environment->workers + executor->own_threads;
    fl_status status = environment->profile ? fl_profile_start(environment->profile, count, err) : FL_OK;
    if (!(executor->threads = fl_arena_new(&environment->arena, (size_t)count, sizeof(thread))))
        return fl_fail_memory(err);
    fl_cursor_restore(executor->output, *resume);
    while (status == FL_OK && executor->started < count) {
        thread *next = &executor->threads[executor->started];
        *next = (thread){ executor, .number = executor->started };
        status = fl_thread_start(&next->handle, work, next, err);
        executor->started += status == FL_OK;
    }
    return status;
}

static bool has_unfinished_tasks(const fl_executor *executor)
{
    const fl_active *active = executor->last;
    while (active && active->unfinished == 0)
        active = active->earlier;
    return active != NULL;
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
    fl_status status = FL_TIMEOUT;
    int64_t deadline = 0;
    pthread_mutex_lock(&executor->lock);
    if (!executor->is_running)
        wake_all(executor);
    do {
        if (executor->environment->cancelled)
            status = fl_fail(err, FL_ERR_CANCELLED, "the iterator was cancelled");
        else if (fl_cursor_next(executor->output, item))
            status = FL_OK;
        else if (executor->failure != FL_OK && !has_unfinished_tasks(executor))
            status = fl_fail_with(err, executor->failure, &executor->error);
        if (wake_others(executor))
            pthread_cond_signal(&executor->work);
        /* A caller whose time is up still counts as waiting. */
        if (executor->environment->profile)
            fl_profile_note_consumer(executor->environment->profile, status == FL_TIMEOUT);
    } while (status == FL_TIMEOUT && wait_for_results(executor, milliseconds, &deadline));
    pthread_mutex_unlock(&executor->lock);
    return status;
}

void fl_executor_restore(fl_executor *executor, const fl_resume *resume)
{
    pthread_mutex_lock(&executor->lock);
    fl_cursor_restore(executor->output, *resume);
    /* A caller may restore only to see whether a state fits, and its functions must not run for that. */
    if (executor->is_running || !executor->environment->functions)
        wake_all(executor);
    pthread_mutex_unlock(&executor->lock);
}

void fl_executor_cancel(fl_executor *executor)
{
    pthread_mutex_lock(&executor->lock);
    executor->environment->cancelled = true;
    wake_all(executor);
    pthread_cond_broadcast(&executor->results);
    pthread_mutex_unlock(&executor->lock);
}

void fl_executor_stop(fl_executor *executor)
{
    fl_executor_cancel(executor);
    while (executor->started > 0)
        pthread_join(executor->threads[--executor->started].handle, NULL);
    fl_scouts_stop(executor);
}
