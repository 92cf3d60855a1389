#include "pipeline/run/executor_layer.h"

#include <pthread.h>
#include <stdlib.h>

#include "pipeline/run/executor.h"

typedef struct running_plan {
    fl_plan *plan;
    fl_executor *executor;
} running_plan;

typedef struct executor_layer {
    fl_layer layer;
    running_plan usual, finisher;
    pthread_mutex_t finisher_lock; /* Another thread may be cancelling it. */
    bool is_finishing;             /* After that, the finisher only waits to be freed. */
    fl_resume after_finisher;
} executor_layer;

static void replace_finisher(executor_layer *self, running_plan next)
{
    pthread_mutex_lock(&self->finisher_lock);
    running_plan old = self->finisher;
    self->finisher = next;
    if (next.executor && self->usual.plan->environment.cancelled)
        fl_executor_cancel(next.executor);
    pthread_mutex_unlock(&self->finisher_lock);
    self->is_finishing = next.plan != NULL;
    fl_executor_stop(old.executor);
    fl_plan_free(old.plan);
}

static fl_status next_from_finisher(executor_layer *self, int64_t milliseconds, fl_item *item, fl_error *err)
{
    fl_status status = fl_executor_next(self->finisher.executor, milliseconds, item, err);
    if (status == FL_OK && item->status == FL_END) {
        self->is_finishing = false;
        fl_executor_restore(self->usual.executor, &self->after_finisher);
    }
    return status;
}

static fl_status layer_next(fl_layer *layer, int64_t milliseconds, fl_item *item, fl_error *err)
{
    executor_layer *self = (executor_layer *)layer;
    if (self->is_finishing)
        return next_from_finisher(self, milliseconds, item, err);
    /* A caller who will not wait may hold a lock, such as Python's, that the threads need in order to end. */
    if (self->finisher.plan && milliseconds != 0)
        replace_finisher(self, (running_plan){ 0 });
    return fl_executor_next(self->usual.executor, milliseconds, item, err);
}

static fl_status layer_move(fl_layer *layer, const fl_resume *place, fl_plan *finisher, fl_error *err)
{
    executor_layer *self = (executor_layer *)layer;
    running_plan next = { finisher };
    fl_resume rest = { place->epoch, place->epoch + 1, place->progress };
    fl_status status = finisher ? fl_executor_start(finisher, &rest, &next.executor, err) : FL_OK;
    if (status != FL_OK)
        return status;
    replace_finisher(self, next);
    self->after_finisher = (fl_resume){ rest.end_epoch, place->end_epoch };
    /* The two plans share the caller's functions, so the usual one rests until the finisher has ended. */
    fl_executor_restore(self->usual.executor,
                        finisher ? &(fl_resume){ rest.end_epoch, rest.end_epoch } : place);
    return FL_OK;
}

static void layer_free(fl_layer *layer)
{
    executor_layer *self = (executor_layer *)layer;
    fl_executor_stop(self->usual.executor);
    replace_finisher(self, (running_plan){ 0 });
    free(self);
}

fl_status fl_executor_layer_create(fl_plan *plan, const fl_resume *start, fl_layer **out, fl_error *err)
{
    executor_layer *self = malloc(sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (executor_layer){ { layer_next, layer_move, layer_free },
                              { plan },
                              .finisher_lock = PTHREAD_MUTEX_INITIALIZER };
    *out = &self->layer;
    return fl_executor_start(plan, start, &self->usual.executor, err);
}

fl_plan *fl_executor_layer_plan(const fl_layer *layer, int64_t epoch)
{
    const executor_layer *self = (const executor_layer *)layer;
    return self->finisher.plan && epoch < self->after_finisher.epoch ? self->finisher.plan : self->usual.plan;
}

void fl_executor_layer_cancel(fl_layer *layer)
{
    executor_layer *self = (executor_layer *)layer;
    fl_executor_cancel(self->usual.executor);
    pthread_mutex_lock(&self->finisher_lock);
    if (self->finisher.executor)
        fl_executor_cancel(self->finisher.executor);
    pthread_mutex_unlock(&self->finisher_lock);
}
