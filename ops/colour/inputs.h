/* What the colour ops ask of their images and parameters. */
#pragma once

#include "ops/checks.h"

/* Bind an op that requires one uint8 image, grey or RGB, and gives one like it. It serves as a `bind`. */
FL_NODISCARD fl_status fl_bind_colour_image(const void *params, fl_binding *binding, fl_error *err);

/* A list of one or two numbers, as the two ends of a range. */
#define FL_ENDS(list) (list).values[0], (list).values[(list).count - 1]

static inline int64_t fl_draw_inclusive(fl_random *random, int64_t low, int64_t high)
{
    return low + fl_random_below(random, high - low + 1);
}
