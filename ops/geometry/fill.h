/* The colour where an op has no pixel: no value for 0, one for all channels, or one for each. */
#pragma once

#include "model/op.h"

/* An fl_ints field named `fill_value`. */
#define FL_FILL_PARAM(type, text)                                                                            \
    FL_PARAM(INTS, type, fill_value, .preset = "0", .min = 0, .max = 255, .min_count = 1, .help = (text))

/* As the checks in ops/checks.h: whether `fill` has as many values as the image needs. */
FL_NODISCARD fl_status fl_check_fill(fl_ints fill, const fl_type *image, fl_error *err);

/* The same from bind(), for the op's first input. */
FL_NODISCARD fl_status fl_bind_fill(const fl_binding *binding, fl_ints fill, fl_error *err);

/* One row of such an image, all of that colour. NULL when memory runs out. */
void *fl_filled_row(fl_ints fill, const fl_type *image, fl_arena *arena);
