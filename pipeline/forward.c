#include "pipeline/forward.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"

static bool is_before(const fl_resume *a, const fl_resume *b)
{
    if (a->epoch != b->epoch)
        return a->epoch < b->epoch;
    for (int depth = 0; depth < FL_MAX_CURSORS; depth++)
        if (a->progress.counts[depth] != b->progress.counts[depth])
            return a->progress.counts[depth] < b->progress.counts[depth];
    return false;
}

static bool can_replay(const fl_forward *self, const fl_resume *place)
{
    return self->first.block && !is_before(place, &self->first_at) && !is_before(&self->first_at, place);
}

fl_status fl_forward_move(fl_forward *self, const fl_resume *place, fl_error *err)
{
    if (!is_before(place, &self->passed) || can_replay(self, place)) {
        self->has_moved = true;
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

static fl_status take(fl_forward *self, fl_executor *executor, int64_t milliseconds, fl_item *item,
                      fl_error *err)
{
    fl_status status = fl_executor_next(executor, milliseconds, item, err);
    if (status == FL_OK) {
        fl_item_release(&self->first);
        fl_resume_advance(&self->passed, item);
    }
    return status;
}

/* A bad row among the skipped ones is of no interest, but a stream that has failed would never get there. */
static fl_status skip_one(fl_forward *self, fl_executor *executor, int64_t milliseconds, fl_error *err)
{
    fl_item item;
    fl_status status = take(self, executor, milliseconds, &item, err);
    if (status != FL_OK)
        return status;
    if (item.status < 0 && item.status != FL_ERR_DATA)
        status = fl_item_status(&item, err);
    fl_item_release(&item);
    return status;
}

fl_status fl_forward_next(fl_forward *self, fl_executor *executor, const fl_resume *place,
                          int64_t milliseconds, fl_item *item, fl_error *err)
{
    if (can_replay(self, place)) {
        self->has_moved = false;
        return copy_item(&self->first, item, err);
    }
    while (is_before(&self->passed, place)) {
        int64_t start = fl_now() / FL_MILLISECOND;
        fl_status status = skip_one(self, executor, milliseconds, err);
        if (status != FL_OK)
            return status;
        if (milliseconds == 0)
            return FL_TIMEOUT;
        int64_t spent = fl_now() / FL_MILLISECOND - start;
        milliseconds -= milliseconds > 0 ? FL_MIN(spent, milliseconds) : 0;
    }
    fl_status status = take(self, executor, milliseconds, item, err);
    if (status != FL_OK || !self->has_moved)
        return status;
    self->has_moved = false;
    self->first_at = *place;
    /* Without the memory for a copy, only going back is lost. */
    if (item->status == FL_OK && copy_item(item, &self->first, NULL) != FL_OK)
        fl_item_release(&self->first);
    return FL_OK;
}

void fl_forward_free(fl_forward *self)
{
    fl_item_release(&self->first);
}
