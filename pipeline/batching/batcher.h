/* The source behind every batch stage. A stage's definition only says how many rows go together, and how. */
#pragma once

#include "model/node.h"
#include "pipeline/batching/stacking.h"
#include "pipeline/stages/ordered.h"

typedef struct fl_buckets {
    int slot; /* Of the column that gives a row's length. */
    fl_ints boundaries, sizes;
    bool pad_to_boundary, drop_remainder;
} fl_buckets;

/*
 * Its get() stacks the rows one by one. The executor fills the last batch of a segment on all workers
 * instead, and passes the result as the request's `given`.
 */
typedef struct fl_batcher {
    fl_ordered ordered;
    const fl_node *node;
    fl_schema row;
    bool reshapes; /* Some column is padded or ragged, so rows cannot be written in place. */

    /* Set by the definition's `batch` function. */
    int64_t size; /* With buckets, the largest. */
    bool drop_remainder;
    fl_stacking *stacking; /* For each of the row's columns. */
    int64_t multiple;
    const fl_buckets *buckets;
} fl_batcher;

/* First from the rows' schema alone, since whether it needs a cursor depends on the result. */
FL_NODISCARD fl_status fl_batcher_create(const fl_node *node, const fl_schema *row, fl_arena *arena,
                                         fl_batcher **out, fl_error *err);

/* `inner` has that schema, and no gaps. */
fl_source *fl_batcher_attach(fl_batcher *batcher, fl_source *inner);

/* How many inner rows make the batch at `place`, and the first of them. */
int64_t fl_batcher_span(const fl_batcher *batcher, fl_place place, fl_place *first);
