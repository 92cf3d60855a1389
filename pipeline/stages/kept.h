/* An order over the rows that pass a test. Unlike a filter it leaves no gaps: it tests them at planning. */
#pragma once

#include "model/order.h"
#include "pipeline/job/job.h"

/* FL_OK, FL_DROPPED or a failure. It runs on several threads at once. */
typedef fl_status fl_row_judge(const void *argument, fl_row *row, fl_context *context);

typedef struct fl_row_test {
    fl_source *rows;    /* The order's input with whatever ops the test needs, position for position. */
    const bool *wanted; /* The columns that it reads. */
    fl_row_judge *judge;
    const void *argument;
    const fl_listener
        *on_bad_row; /* A row that cannot be tested is left out, or if this is NULL, a failure. */
} fl_row_test;

/*
 * Test each of `inner`'s rows, which must end and be the same ones in every epoch. Gives the
 * state for fl_kept_order, or NULL if the test turns out to be random.
 */
FL_NODISCARD fl_status fl_kept_create(fl_source *inner, const fl_row_test *test, fl_environment *environment,
                                      const void **state, fl_error *err);

extern const fl_order fl_kept_order;
