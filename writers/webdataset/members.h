/* A row as the members of one sample. A field's extension says how to read it, so it follows the column's
 * type. */
#pragma once

#include "formats/tar.h"
#include "writers/writer.h"

typedef struct fl_sample_maker {
    const fl_rows *rows;
    const char **names; /* Of each column, fit for a field; NULL for one that gets no member. */
    fl_group *groups;
    int key_slot, image_slot, label_slot; /* Or -1. */
    char last_key[FL_TAR_LONGEST_NAME + 1];
    fl_arena scratch;
} fl_sample_maker;

FL_NODISCARD fl_status fl_sample_maker_init(fl_sample_maker *maker, const fl_rows *rows, fl_error *err);

/* Add the sample to `out`. `number` is its key, unless the row has one of its own. */
FL_NODISCARD fl_status fl_sample_make(fl_sample_maker *maker, const fl_row *row, const char *number,
                                      fl_buffer *out, fl_error *err);
