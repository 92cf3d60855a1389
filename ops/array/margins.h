/* Filling one of pad_array's margins from the elements beside it. */
#pragma once

#include "model/context.h"
#include "ops/array/strided.h"

/* Those from FL_PAD_LINEAR_RAMP on compute with numbers. */
typedef enum fl_pad_mode {
    FL_PAD_CONSTANT,
    FL_PAD_EDGE,
    FL_PAD_REFLECT,
    FL_PAD_SYMMETRIC,
    FL_PAD_WRAP,
    FL_PAD_LINEAR_RAMP,
    FL_PAD_MAXIMUM,
    FL_PAD_MINIMUM,
    FL_PAD_MEAN,
    FL_PAD_MEDIAN
} fl_pad_mode;

/*
 * Along `axis`, both parts are numbered from the edge where they meet, so the two sides of an array are
 * filled alike. Neither is empty.
 */
typedef struct fl_margin {
    fl_strided outside, inside;
    int axis;
    fl_dtype dtype;
} fl_margin;

/* For edge, reflect, symmetric and wrap. */
void fl_margin_repeat(const fl_margin *margin, fl_pad_mode mode);

void fl_margin_ramp(const fl_margin *margin, double end_value);

/* For maximum, minimum, mean and median, of all of `inside`. */
FL_NODISCARD fl_status fl_margin_summarise(const fl_margin *margin, fl_pad_mode mode, fl_context *context);
