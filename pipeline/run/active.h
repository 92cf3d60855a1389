/*
 * An active cursor has work to do before its items are ready: a segment, a sequential reader, or a regroup
 * stage. One lock, the executor's, guards them all, and each lets go of it while it works.
 */
#pragma once

#include <pthread.h>

#include "base/clock.h"
#include "model/row_allocator.h"

/* Of one piece of work: long enough to make the lock negligible, and short enough to share a batch evenly. */
#define FL_RUN_TIME (400 * FL_MICROSECOND)

/* What the active cursors of one plan share. */
typedef struct fl_executor_shared {
    fl_pool *pool;
    int workers;
    size_t prefetch_bytes; /* For each of them. */
    struct fl_active *last;
    bool ends_in_segment; /* So the consumer need not wake for a sequential reader's row. */
    int own_threads;      /* Beside the workers, for those that may block. */

    pthread_mutex_t lock;
    pthread_cond_t work, own_work, results; /* For the workers, those threads, and the consumer. */
    bool
        needs_wakeup; /* Something has finished or left, so a sleeping thread may now have something to do. */
    fl_status failure; /* Of no row in particular, such as a lack of memory for a task. It ends the plan. */
    fl_error error;
} fl_executor_shared;

/* What one thread has for itself. */
typedef struct fl_worker {
    fl_context context;
    fl_row_allocator allocator;
    fl_probe *probe; /* Given to the context for the work that is sampled. */
} fl_worker;

typedef struct fl_active {
    fl_cursor cursor;
    /* Under the lock: do one piece of work, and say whether there was any. */
    bool (*work)(struct fl_active *active, fl_worker *worker);
    int own_thread; /* From 1; 0 if the workers serve it. Cursors that never run together may share one. */
    int unfinished; /* Tasks that will still give items. */
    fl_executor_shared *shared;
    struct fl_active *earlier;
} fl_active;

/* While planning. Later ones are served first, since they free the memory that earlier ones wait for. */
static inline void fl_active_add(fl_active *active, fl_executor_shared *shared)
{
    active->shared = shared;
    active->earlier = shared->last;
    shared->last = active;
    shared->own_threads = FL_MAX(shared->own_threads, active->own_thread);
}

/* Let go of the lock in order to work. */
static inline void fl_active_unlock(const fl_active *active)
{
    fl_executor_shared *shared = active->shared;
    bool needs_wakeup = shared->needs_wakeup;
    shared->needs_wakeup = false;
    pthread_mutex_unlock(&shared->lock);
    if (needs_wakeup) {
        pthread_cond_signal(&shared->results);
        pthread_cond_broadcast(&shared->own_work);
    }
    /* There may be more to do, and each worker that finds some wakes the next. */
    if (needs_wakeup || !active->own_thread)
        pthread_cond_signal(&shared->work);
}

static inline void fl_active_lock(const fl_active *active)
{
    pthread_mutex_lock(&active->shared->lock);
}

static inline void fl_active_fail_memory(const fl_active *active)
{
    active->shared->failure = fl_fail_memory(&active->shared->error);
    active->shared->needs_wakeup = true;
}
