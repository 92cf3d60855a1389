/* What the batch stages share: they assemble a bundle by putting its rows together, stacked, padded or
 * joined. */
#pragma once

#include "base/numbers.h"
#include "model/group.h"
#include "model/regroup.h"

typedef enum fl_stacking_kind {
    FL_STACK_EQUAL,
    FL_STACK_PADDED,
    FL_STACK_RAGGED, /* End to end, with a new level of offsets that has a list for each row. */
    FL_STACK_OFFSETS /* Of a nested column, which is always ragged. They are joined along with its values. */
} fl_stacking_kind;

/* How one column's rows are put together. */
typedef struct fl_stacking {
    fl_stacking_kind kind;
    fl_ints shape;    /* To pad to. A size that is FL_ANY_SIZE or not given is the batch's largest. */
    double value;     /* To pad with. */
    bool rounds;      /* Its open sizes go up to the multiple, or to the bucket's boundary. */
    fl_group group;   /* In a row. */
    int offsets;      /* A ragged column's slot for its new level. */
    const char *text; /* In place of `value`, for strings. */
} fl_stacking;

typedef struct fl_batcher {
    fl_schema row;
    fl_stacking *stacking; /* For each of the row's columns. */
    int64_t multiple;
    bool pads_all;      /* Even the columns that pad_info leaves out. */
    bool has_open_size; /* The stage gives fl_measure_rows() an `open_size`. */
    int64_t count;      /* Of the rows in every batch; FL_ANY_SIZE if that may vary. */
    bool reshapes;      /* Some column is padded or ragged, so whole rows cannot be written in place. */
} fl_batcher;

extern const fl_def fl_pad_entry;

#define FL_PARAM_DROP_REMAINDER(type)                                                                        \
    FL_PARAM(BOOL, type, drop_remainder, .preset = "false",                                                  \
             .help = "Leave out a short batch at the end of an epoch.")

#define FL_PARAM_RAGGED(type)                                                                                \
    FL_PARAM(TEXTS, type, ragged,                                                                            \
             .help = "Columns to join end to end, a string as its bytes. Row i is "                          \
                     "NAME[NAME_offsets[i]:NAME_offsets[i + 1]].")

#define FL_PARAM_PAD_INFO(type)                                                                              \
    FL_PARAM(TABLE, type, pad_info, .entry = &fl_pad_entry,                                                  \
             .help = "How to pad, by column. By default every column, with 0.")

#define FL_PARAM_PAD_MULTIPLE(type)                                                                          \
    FL_PARAM(INT, type, pad_to_multiple_of, .preset = "1", .min = 1, .max = INT32_MAX,                       \
             .help = "Round open sizes up to this: those of the columns in pad_info, or of all without it.")

/* One that joins the `ragged` columns end to end, and stacks the others as they are. */
FL_NODISCARD fl_status fl_batcher_init(fl_batcher *batcher, const fl_schema *row, fl_texts ragged,
                                       fl_arena *arena, fl_error *err);

/* Set the batcher's own members first. An empty table pads every column. */
FL_NODISCARD fl_status fl_batcher_set_padding(fl_batcher *batcher, fl_nodes pad_info, fl_error *err);

/* Make it the stage's state and its second half. Set the first half before. */
FL_NODISCARD fl_status fl_batcher_bind(fl_batcher *batcher, fl_regrouping *how, fl_error *err);

/* What one row adds to a column. A ragged string is its bytes, without the padding. */
fl_tensor fl_stacking_part(const fl_stacking *stacking, const fl_tensor *tensor);

/* The type of `count` rows of type `row`, stacked. */
fl_type fl_stacked_type(const fl_type *row, int64_t count);

/* At planning, once the stage's definition has chosen how to stack: the schema of a batch. */
FL_NODISCARD fl_status fl_foresee_batch(fl_batcher *batcher, fl_arena *arena, fl_schema *out, fl_error *err);

/*
 * Set the type of each of the batch's `columns`, or say which rows do not fit. Open sizes are padded to
 * `open_size`, or to the batch's largest if that is FL_ANY_SIZE.
 */
FL_NODISCARD fl_status fl_measure_rows(const fl_batcher *batcher, const fl_row *rows, int64_t count,
                                       int64_t open_size, fl_tensor *columns, fl_error *err);

/* Copy measured rows into `columns`. */
void fl_stack_rows(const fl_batcher *batcher, const fl_row *rows, int64_t count, fl_tensor *columns);
