/* Putting rows together: stacked, padded or end to end. */
#pragma once

#include "pipeline/batching/batcher.h"

/* The type of `count` rows of type `row`, stacked. */
fl_type fl_stacked_type(const fl_type *row, int64_t count);

/* At planning: what can be said of one column in a batch of `count` rows, which may be FL_ANY_SIZE. */
FL_NODISCARD fl_status fl_foresee_column(const fl_batcher *batcher, int slot, int64_t count, fl_type *out,
                                         fl_error *err);

/* Set the type of each of the batch's `columns`, or say which rows do not fit. */
FL_NODISCARD fl_status fl_measure_rows(const fl_batcher *batcher, const fl_row *rows, int64_t count,
                                       fl_tensor *columns, fl_error *err);

/* Copy measured rows into `columns`, and return them as one row. */
fl_row fl_stack_rows(const fl_batcher *batcher, const fl_row *rows, int64_t count, fl_tensor *columns);
