/* What the batch stages share: they are regroup stages that assemble a bundle by stacking its rows. */
#pragma once

#include "base/numbers.h"
#include "model/regroup.h"
#include "pipeline/batching/stacking.h"

typedef struct fl_buckets {
    fl_group group; /* The column that gives a row's length. */
    fl_ints boundaries, sizes;
    bool pad_to_boundary;
} fl_buckets;

struct fl_batcher {
    fl_schema row;
    fl_stacking *stacking; /* For each of the row's columns. */
    int64_t multiple;
    const fl_buckets *buckets;

    int64_t count; /* Of the rows in every batch; FL_ANY_SIZE if that may vary. */
    bool reshapes; /* Some column is padded or ragged, so rows cannot be written in place. */
};

/* One that stacks each column as it is, until the stage says otherwise. NULL when memory runs out. */
fl_batcher *fl_batcher_create(const fl_schema *row, fl_arena *arena);

/* Make it the stage's state and its second half. Set the first half before. */
FL_NODISCARD fl_status fl_batcher_bind(fl_batcher *batcher, fl_regrouping *how, fl_error *err);
