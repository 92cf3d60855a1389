#include "pipeline/stream/forward.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "model/sequential.h"

typedef struct forward {
    fl_layer layer;
    fl_environment *environment;
    fl_resume passed; /* After the last item that the inner layer gave. */
    bool has_moved;   /* To `target`, and no item has been taken there yet. */
    fl_resume target, first_at;
    fl_item first; /* A copy of the item at `first_at`, while `passed` is just after it. */
} forward;

static bool is_before(const fl_resume *a, const fl_resume *b)
{
    if (a->epoch != b->epoch)
        return a->epoch < b->epoch;
    for (int depth = 0; depth < FL_MAX_CURSORS; depth++)
        if (a->progress.counts[depth] != b->progress.counts[depth])
            return a->progress.counts[depth] < b->progress.counts[depth];
    return false;
}

static bool can_replay(const forward *self, const fl_resume *place)
{
    return self->first.block && !is_before(place, &self->first_at) && !is_before(&self->first_at, place);
}

static fl_status forward_move(fl_layer *layer, const fl_resume *place, fl_plan *finisher, fl_error *err)
{
    forward *self = (forward *)layer;
    if (!is_before(place, &self->passed) || can_replay(self, place)) {
        self->has_moved = true;
        self->target = *place;
        return FL_OK;
    }
    return fl_fail(err, FL_ERR_USAGE,
                   "a stream cannot go back: this trainer has read %" PRId64 " items of epoch %" PRId64
                   "; serve it again, or go to a later place",
                   self->passed.progress.counts[0], self->passed.epoch);
}

/* Its effects are not copied: they happen once. */
static fl_status copy_item(const fl_item *item, fl_item *copy, fl_error *err)
{
    *copy = (fl_item){ .after = item->after };
    memcpy(copy->counters, item->counters, sizeof copy->counters);
    return fl_item_copy_row(item, copy, err);
}

static fl_status take(forward *self, int64_t milliseconds, fl_item *item, fl_error *err)
{
    self->environment->is_awaited = true;
    fl_status status = self->layer.inner->next(self->layer.inner, milliseconds, item, err);
    /* A caller whose time ran out is about to ask again, unless it was only looking. */
    self->environment->is_awaited = status == FL_TIMEOUT && milliseconds > 0;
    if (status == FL_OK) {
        fl_item_release(&self->first);
        fl_resume_advance(&self->passed, item);
    }
    return status;
}

/* A bad row among the skipped ones is of no interest, but a stream that has failed would never get there. */
static fl_status skip_one(forward *self, int64_t milliseconds, fl_error *err)
{
    fl_item item;
    fl_status status = take(self, milliseconds, &item, err);
    if (status != FL_OK)
        return status;
    if (item.status < 0 && item.status != FL_ERR_DATA)
        status = fl_item_status(&item, err);
    fl_item_release(&item);
    return status;
}

static fl_status forward_next(fl_layer *layer, int64_t milliseconds, fl_item *item, fl_error *err)
{
    forward *self = (forward *)layer;
    if (self->has_moved && can_replay(self, &self->target)) {
        fl_status status = copy_item(&self->first, item, err);
        self->has_moved = status != FL_OK;
        return status;
    }
    while (is_before(&self->passed, &self->target)) {
        int64_t start = fl_now() / FL_MILLISECOND;
        fl_status status = skip_one(self, milliseconds, err);
        if (status != FL_OK)
            return status;
        if (milliseconds == 0)
            return FL_TIMEOUT;
        int64_t spent = fl_now() / FL_MILLISECOND - start;
        milliseconds -= milliseconds > 0 ? FL_MIN(spent, milliseconds) : 0;
    }
    fl_status status = take(self, milliseconds, item, err);
    if (status != FL_OK || !self->has_moved)
        return status;
    self->has_moved = false;
    self->first_at = self->target;
    /* Without the memory for a copy, only going back is lost. */
    if (item->status == FL_OK && copy_item(item, &self->first, NULL) != FL_OK)
        fl_item_release(&self->first);
    return FL_OK;
}

static void forward_free(fl_layer *layer)
{
    layer->inner->free(layer->inner);
    fl_item_release(&((forward *)layer)->first);
    free(layer);
}

fl_status fl_forward_wrap(fl_plan *plan, fl_layer **top, fl_error *err)
{
    if (!fl_source_is_read_once(plan->reader))
        return FL_OK;
    forward *self = malloc(sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    fl_layer *inner = *top;
    *self = (forward){ { forward_next, forward_move, forward_free, inner }, &plan->environment };
    *top = &self->layer;
    /*
     * The executor's only move. It could not be told of a later end, so it gets none. The move also starts
     * the reading, by which a trainer takes its seat.
     */
    return inner->move(inner, &(fl_resume){ .end_epoch = FL_ENDLESS }, NULL, err);
}
