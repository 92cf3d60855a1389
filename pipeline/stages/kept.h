/* An order over the rows that pass a test. Unlike a filter it leaves no gaps, since it tests them all at
 * planning. */
#pragma once

#include "model/order.h"

typedef struct fl_row_test {
    fl_source *rows;    /* The order's input with whatever ops the test needs, position for position. */
    const bool *wanted; /* The columns that it reads. */
    /* FL_OK, FL_DROPPED or a failure. It runs on several threads at once. */
    fl_status (*run)(const void *argument, fl_row *row, fl_context *context);
    const void *argument;
    /* Hears of each row that cannot be tested, which is then left out. Without it, such a row is a failure.
     */
    void (*on_bad_row)(const char *message, const void *listener);
    const void *listener;
} fl_row_test;

/*
 * Test each of `inner`'s rows, which must end and be the same ones in every epoch. Gives the
 * state for fl_kept_order, or NULL if the test turns out to be random.
 */
FL_NODISCARD fl_status fl_kept_create(fl_source *inner, const fl_row_test *test, fl_environment *environment,
                                      const void **state, fl_error *err);

extern const fl_order fl_kept_order;
