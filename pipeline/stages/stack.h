/*
 * A bundle of consecutive rows, which several workers may be filling. If the stage only stacks them, its
 * block is laid out for the types that they are expected to have, so the last op writes straight into it. Any
 * other row is set aside, and the stage then assembles the bundle. Where some columns are ragged or padded,
 * the block has only the large ones among the rest, and the assembled ones become its annex.
 */
#pragma once

#include <stdatomic.h>

#include "model/bundler.h"
#include "model/source.h"

typedef struct fl_stack {
    const fl_regrouping *how;
    fl_source *rows;
    int64_t count;
    fl_item batch;    /* Has no block if nothing was expected. */
    fl_tensor *slots; /* Of row 0. After fl_stack_finish(), only their types hold: those that the rows had. */
    const fl_source *reader_of_many;        /* Set if rows may come many at once. Those leave no entries, */
    struct fl_stack_entry *_Atomic entries; /* so there are none until a row comes singly. */
    atomic_bool lacks_memory;
    fl_place key;
} fl_stack;

/* `expected` holds each column's type in one row, or is NULL. */
FL_NODISCARD fl_status fl_stack_begin(fl_stack *stack, const fl_regrouping *how, fl_source *rows,
                                      int64_t count, const fl_tensor *expected, fl_row_allocator *allocator,
                                      fl_error *err);

/* Compute row `number` from `request`. Workers may do so at the same time for different rows. */
void fl_stack_fill(fl_stack *stack, int64_t number, fl_request *request, fl_context *context,
                   fl_row_allocator *allocator);

/*
 * The same for up to FL_MOST_AT_ONCE consecutive rows, the first of which is at `place`, if their source
 * gives many at once. Returns how many it has filled; the rest are for fl_stack_fill().
 */
int64_t fl_stack_fill_many(fl_stack *stack, int64_t number, int64_t count, fl_place place,
                           fl_context *context);

/* Once all rows are filled: make `out` the row at `place`, or the failure of the first bad one. */
void fl_stack_finish(fl_stack *stack, fl_place place, fl_context *context, fl_row_allocator *allocator,
                     fl_item *out);

/* Accepts a zeroed or half-built stack. */
void fl_stack_free(fl_stack *stack);
