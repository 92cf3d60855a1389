/* From an Example to a row's columns. */
#pragma once

#include "formats/example.h"
#include "formats/tfrecord.h"
#include "readers/records/reader.h"
#include "readers/tfrecord/columns.h"

/* One thread's. */
typedef struct fl_filler {
    const fl_record_columns *columns;
    const fl_varint_kernels *varints;
    fl_span *features; /* Room for one per column. */
    fl_span stray;     /* After a fill, the name of a feature that is no column; `next` is NULL if none. */
} fl_filler;

/* `out` comes from fl_row_begin(). The message of FL_ERR_DATA gives only the cause. */
FL_NODISCARD fl_status fl_fill_row(fl_filler *filler, const fl_record *record, fl_context *context,
                                   fl_tensor *out);
