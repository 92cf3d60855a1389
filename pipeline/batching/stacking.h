/* Putting rows together: stacked, padded or end to end. */
#pragma once

#include "model/group.h"
#include "model/param.h"

typedef struct fl_batcher fl_batcher;

typedef enum fl_stacking_kind {
    FL_STACK_EQUAL,
    FL_STACK_PADDED,
    FL_STACK_RAGGED, /* End to end, with a new level of offsets that has a list for each row. */
    FL_STACK_OFFSETS /* Of a nested column, which is always ragged. They are joined along with its values. */
} fl_stacking_kind;

/* How one column's rows are put together. */
typedef struct fl_stacking {
    fl_stacking_kind kind;
    fl_ints shape;  /* To pad to. A size that is FL_ANY_SIZE or not given is the batch's largest. */
    double value;   /* To pad with. */
    bool rounds;    /* Its open sizes go up to the multiple, or to the bucket's boundary. */
    fl_group group; /* In a row. */
    int offsets;    /* A ragged column's slot for its new level. */
} fl_stacking;

/* What one row adds to a column. A ragged string is its bytes, without the padding. */
fl_tensor fl_stacking_part(const fl_stacking *stacking, const fl_tensor *tensor);

/* The type of `count` rows of type `row`, stacked. */
fl_type fl_stacked_type(const fl_type *row, int64_t count);

/* At planning, once the stage's definition has chosen how to stack: the schema of a batch. */
FL_NODISCARD fl_status fl_foresee_batch(fl_batcher *batcher, fl_arena *arena, fl_schema *out, fl_error *err);

/* Set the type of each of the batch's `columns`, or say which rows do not fit. */
FL_NODISCARD fl_status fl_measure_rows(const fl_batcher *batcher, const fl_row *rows, int64_t count,
                                       fl_tensor *columns, fl_error *err);

/* Copy measured rows into `columns`. */
void fl_stack_rows(const fl_batcher *batcher, const fl_row *rows, int64_t count, fl_tensor *columns);
