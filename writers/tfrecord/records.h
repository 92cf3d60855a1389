/*
 * Rows as records, and the schema that reads them back. A schema may leave only one size open, so the others
 * are taken from the first row, and a row that differs carries its shape in one more feature. So does a
 * row of float64 its exact values, if float32 does not hold them.
 */
#pragma once

#include "writers/writer.h"

typedef struct fl_record_maker {
    const fl_rows *rows;
    fl_group *groups;
    fl_type *usual; /* Of each column. */
    uint64_t notes; /* Which columns have had rows of another shape. */
    bool has_warned;
    fl_arena scratch;
} fl_record_maker;

/* `needs_sample` tells whether the first row will decide any usual type. */
FL_NODISCARD fl_status fl_record_maker_init(fl_record_maker *maker, const fl_rows *rows, bool *needs_sample,
                                            fl_error *err);

void fl_record_maker_sample(fl_record_maker *maker, const fl_row *row);

/* Add one framed record to `out`. */
FL_NODISCARD fl_status fl_record_make(fl_record_maker *maker, const fl_row *row, fl_buffer *out,
                                      fl_error *err);

/* Both are to be released with free(). `shapes` is NULL if the schema says it all. */
FL_NODISCARD fl_status fl_record_maker_describe(const fl_record_maker *maker, uint64_t notes, char **schema,
                                                char **shapes, fl_error *err);
