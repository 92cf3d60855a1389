/*
 * A batch that several workers are filling. Its block is laid out for the types that its rows are expected to
 * have, so the last op writes straight into it. A row that turns out otherwise is set aside, and the batch
 * is then stacked again.
 */
#pragma once

#include "model/row_allocator.h"
#include "pipeline/batching/batcher.h"

typedef struct fl_stack {
    const fl_batcher *batcher;
    int64_t count;
    fl_item batch;    /* Has no block if nothing was expected. */
    fl_tensor *slots; /* Of row 0. After fl_stack_finish(), only their types hold: those that the rows had. */
    struct fl_stack_entry *entries;
    fl_place key;
} fl_stack;

/* `expected` holds each column's type in one row, or is NULL. */
FL_NODISCARD fl_status fl_stack_begin(fl_stack *stack, const fl_batcher *batcher, int64_t count,
                                      const fl_tensor *expected, fl_row_allocator *allocator, fl_error *err);

/* Compute row `number` from `request`. Workers may do so at the same time for different rows. */
void fl_stack_fill(fl_stack *stack, int64_t number, fl_request *request, fl_context *context,
                   fl_row_allocator *allocator);

/* Once all rows are filled: make `out` the batch, or the failure of its first bad row. */
void fl_stack_finish(fl_stack *stack, fl_context *context, fl_row_allocator *allocator, fl_item *out);

/* Accepts a zeroed or half-built stack. */
void fl_stack_free(fl_stack *stack);
