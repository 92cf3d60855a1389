/*
 * An active cursor has work to do before its items are ready: a segment, a sequential reader, or a regroup
 * stage. One lock, the executor's, guards them all, and each lets go of it while it works.
 */
#pragma once

#include <pthread.h>

#include "base/clock.h"
#include "model/environment.h"
#include "model/row_allocator.h"

/* Of one piece of work: long enough to make the lock negligible, and short enough to share a batch evenly. */
#define FL_RUN_TIME (400 * FL_MICROSECOND)

/* What the active cursors of one plan share with the threads that serve them. */
typedef struct fl_executor {
    fl_environment *environment;
    fl_pool *pool;
    size_t prefetch_bytes; /* For each active cursor. */

    /* Set while planning. */
    struct fl_active *last;
    fl_cursor *output;
    bool ends_in_segment; /* So the consumer need not wake for a sequential reader's row. */
    int own_threads;      /* Beside the workers, for cursors that may block. */

    struct fl_executor_thread *threads;
    int started;
    struct fl_scout *scouts;

    pthread_mutex_t lock;
    pthread_cond_t work, own_work, results; /* For the workers, the own threads, and the consumer. */
    bool is_running; /* From the first request or move, so that no row is made only for a restore to discard.
                      */
    bool needs_wakeup; /* Something has finished or left, so a sleeping thread may have something to do. */
    fl_status failure; /* Of no row in particular, such as a lack of memory for a task. It ends the plan. */
    fl_error error;
} fl_executor;

/* What one thread has for itself. */
typedef struct fl_worker {
    fl_context context;
    fl_row_allocator allocator;
    fl_probe *probe; /* Given to the context for the work that is sampled. */
} fl_worker;

/* Under the lock: do one piece of work, and say whether there was any. */
typedef bool fl_work(struct fl_active *active, fl_worker *worker);

typedef struct fl_active {
    fl_cursor cursor;
    fl_work *work;
    int own_thread; /* From 1; 0 if the workers serve it. Cursors that never run together may share one. */
    fl_executor *executor;
    struct fl_active *earlier;
    int unfinished; /* Tasks that will still give items. */
} fl_active;

/* As fl_cursor_create(). Later ones are served first, since they free the memory that earlier ones wait for.
 */
static inline void *fl_active_create(fl_cursor model, fl_work *work, int own_thread, fl_executor *executor)
{
    fl_active *active = fl_cursor_create(model, &executor->environment->arena);
    if (!active)
        return NULL;
    *active = (fl_active){ model, work, own_thread, executor, executor->last };
    executor->own_threads = FL_MAX(executor->own_threads, own_thread);
    return executor->last = active;
}

/* Let go of the lock in order to work. A profile charges that to `stage`, or to batching if it is NULL. */
static inline fl_visit fl_active_begin(const fl_active *active, fl_worker *worker,
                                       const fl_timed_stage *stage)
{
    fl_executor *executor = active->executor;
    bool needs_wakeup = executor->needs_wakeup;
    executor->needs_wakeup = false;
    pthread_mutex_unlock(&executor->lock);
    if (needs_wakeup) {
        pthread_cond_signal(&executor->results);
        pthread_cond_broadcast(&executor->own_work);
    }
    /* There may be more to do, and each worker that finds some wakes the next. */
    if (needs_wakeup || !active->own_thread)
        pthread_cond_signal(&executor->work);
    bool is_unsampled = stage && (stage->kind == FL_STAGE_COUNTING || stage->kind == FL_STAGE_SERIAL_READER);
    fl_probe *probe = worker->context.probe = fl_probe_for_run(worker->probe, is_unsampled);
    return FL_VISIT_BEGIN(probe, stage ? stage : probe->profile->batching);
}

static inline void fl_active_end(const fl_active *active, fl_worker *worker, fl_visit visit)
{
    fl_visit_end(worker->context.probe, visit);
    pthread_mutex_lock(&active->executor->lock);
}

/* End the plan. */
static inline void fl_active_fail(const fl_active *active, fl_status status, const fl_error *error)
{
    active->executor->failure = fl_fail_with(&active->executor->error, status, error);
    active->executor->needs_wakeup = true;
}

static inline void fl_active_fail_memory(const fl_active *active)
{
    fl_active_fail(active, FL_ERR_NO_MEMORY, &(fl_error){ "out of memory" });
}
