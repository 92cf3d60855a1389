/* The batch stage as a source, and the rules for stacking rows. */
#pragma once

#include "pipeline/stages/ordered.h"
#include "pipeline/stages/stages.h"

/*
 * Its get() stacks the rows one by one. The executor fills the last batch of a segment on all workers
 * instead, and passes the result as the request's `given`.
 */
typedef struct fl_batcher {
    fl_ordered ordered;
    const fl_node *node;
    const fl_batch_params *params;
} fl_batcher;

/* `inner` has no gaps. */
FL_NODISCARD fl_status fl_batcher_open(const fl_node *node, fl_source *inner, fl_arena *arena,
                                       fl_batcher **out, fl_error *err);

/* How many inner rows make the batch at `place`, and the first of them. */
int64_t fl_batcher_span(const fl_batcher *batcher, fl_place place, fl_place *first);

/* The type of `count` rows of type `row`, stacked. */
fl_type fl_stacked_type(const fl_type *row, int64_t count);

/* Set the type of each of `columns` to that of the stacked rows, or say which two rows disagree. */
FL_NODISCARD fl_status fl_batcher_measure(const fl_batcher *batcher, const fl_row *rows, int64_t count,
                                          fl_tensor *columns, fl_error *err);

/* Copy measured rows into `columns`, and return them as one row. */
fl_row fl_stack_rows(const fl_row *rows, int64_t count, fl_tensor *columns);
