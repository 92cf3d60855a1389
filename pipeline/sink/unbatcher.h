/* Takes batches apart, since a writer gets one row at a time. */
#pragma once

#include "model/group.h"
#include "writers/writer.h"

typedef struct fl_unbatcher {
    const fl_schema *batch;
    fl_group *groups;   /* Of each of a batch's columns. */
    bool *is_row_level; /* Likewise: it is the offsets of a ragged column's rows, and no column of a row. */
    fl_tensor *parts;
    fl_arena scratch;
} fl_unbatcher;

/* Give `rows` the schema of one row of `batch`, which must last. */
FL_NODISCARD fl_status fl_unbatcher_init(fl_unbatcher *self, const fl_schema *batch, fl_rows *rows,
                                         fl_error *err);

/* Refuses a batch whose columns an op has reshaped, so that they have no part for each row. */
FL_NODISCARD fl_status fl_unbatcher_count(const fl_unbatcher *self, const fl_row *batch, int64_t *count,
                                          fl_error *err);

/* The row lasts until the next call. */
FL_NODISCARD fl_status fl_unbatcher_row(fl_unbatcher *self, const fl_row *batch, int64_t index, fl_row *row,
                                        fl_error *err);
