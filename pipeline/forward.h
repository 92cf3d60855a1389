/*
 * Moving an iterator whose source can be read only once. Its executor is never restored: a later place is
 * reached by reading, and the first item after a move is kept until the second, so that a peek takes nothing.
 */
#pragma once

#include "pipeline/run/executor.h"

/* A zeroed one stands at the start. */
typedef struct fl_forward {
    fl_resume passed; /* After the last item out of the executor. */
    bool has_moved;   /* Since the last item. */
    fl_resume first_at;
    fl_item first; /* A copy that no caller has seen, while `passed` is just after it. */
} fl_forward;

/* FL_ERR_USAGE if the place lies behind. */
FL_NODISCARD fl_status fl_forward_move(fl_forward *self, const fl_resume *place, fl_error *err);

/* As fl_executor_next(), for the item at `place`. */
FL_NODISCARD fl_status fl_forward_next(fl_forward *self, fl_executor *executor, const fl_resume *place,
                                       int64_t milliseconds, fl_item *item, fl_error *err);

void fl_forward_free(fl_forward *self);
