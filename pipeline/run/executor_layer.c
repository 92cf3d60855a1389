#include "pipeline/run/executor_layer.h"

#include <pthread.h>
#include <stdlib.h>

#include "pipeline/plan/planner.h"
#include "pipeline/run/executor.h"

typedef struct executor_layer {
    fl_layer layer;
    fl_plan *usual, *finisher;
    pthread_mutex_t finisher_lock; /* Another thread may be cancelling it. */
    bool is_finishing;             /* After that, the finisher only waits to be freed. */
    fl_resume after_finisher;
} executor_layer;

static void replace_finisher(executor_layer *self, fl_plan *next)
{
    pthread_mutex_lock(&self->finisher_lock);
    fl_plan *old = self->finisher;
    self->finisher = next;
    if (next && self->usual->environment.cancelled)
        fl_executor_cancel(&next->executor);
    pthread_mutex_unlock(&self->finisher_lock);
    self->is_finishing = next != NULL;
    fl_plan_free(old);
}

static fl_status next_from_finisher(executor_layer *self, int64_t milliseconds, fl_item *item, fl_error *err)
{
    fl_status status = fl_executor_next(&self->finisher->executor, milliseconds, item, err);
    if (status == FL_OK && item->status == FL_END) {
        self->is_finishing = false;
        fl_executor_restore(&self->usual->executor, &self->after_finisher);
    }
    return status;
}

static fl_status layer_next(fl_layer *layer, int64_t milliseconds, fl_item *item, fl_error *err)
{
    executor_layer *self = (executor_layer *)layer;
    if (self->is_finishing)
        return next_from_finisher(self, milliseconds, item, err);
    /* A caller who will not wait may hold a lock, such as Python's, that the threads need in order to end. */
    if (self->finisher && milliseconds != 0)
        replace_finisher(self, NULL);
    return fl_executor_next(&self->usual->executor, milliseconds, item, err);
}

static fl_status layer_move(fl_layer *layer, const fl_resume *place, fl_plan *finisher, fl_error *err)
{
    executor_layer *self = (executor_layer *)layer;
    fl_resume rest = { place->epoch, place->epoch + 1, place->progress };
    fl_status status = finisher ? fl_executor_start(&finisher->executor, &rest, err) : FL_OK;
    if (status != FL_OK)
        return status;
    replace_finisher(self, finisher);
    self->after_finisher = (fl_resume){ rest.end_epoch, place->end_epoch };
    /* The two plans share the caller's functions, so the usual one rests until the finisher has ended. */
    fl_executor_restore(&self->usual->executor,
                        finisher ? &(fl_resume){ rest.end_epoch, rest.end_epoch } : place);
    return FL_OK;
}

static void layer_free(fl_layer *layer)
{
    executor_layer *self = (executor_layer *)layer;
    fl_executor_stop(&self->usual->executor);
    replace_finisher(self, NULL);
    free(self);
}

fl_status fl_executor_layer_create(fl_plan *plan, const fl_resume *start, fl_layer **out, fl_error *err)
{
    executor_layer *self = malloc(sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (executor_layer){ { layer_next, layer_move, layer_free },
                              plan,
                              .finisher_lock = PTHREAD_MUTEX_INITIALIZER };
    *out = &self->layer;
    return fl_executor_start(&plan->executor, start, err);
}

fl_plan *fl_executor_layer_plan(const fl_layer *layer, int64_t epoch)
{
    const executor_layer *self = (const executor_layer *)layer;
    return self->finisher && epoch < self->after_finisher.epoch ? self->finisher : self->usual;
}

void fl_executor_layer_cancel(fl_layer *layer)
{
    executor_layer *self = (executor_layer *)layer;
    fl_executor_cancel(&self->usual->executor);
    pthread_mutex_lock(&self->finisher_lock);
    if (self->finisher)
        fl_executor_cancel(&self->finisher->executor);
    pthread_mutex_unlock(&self->finisher_lock);
}
