/* For the ops that make one adjustment, by a factor drawn from `degrees`. */
#pragma once

#include "ops/colour/adjust.h"
#include "ops/colour/inputs.h"
#include "ops/kernels/colour.h"

typedef struct fl_degrees_params {
    fl_floats degrees;
} fl_degrees_params;

#define FL_FACTOR_RANGE_PARAM(text)                                                                          \
    FL_PARAM(FLOATS, fl_degrees_params, degrees, .is_range = true, .preset = "[0.1, 1.9]", .min = 0,         \
             .max = FL_MAX_BLEND_FACTOR, .min_count = 2, .max_count = 2, .help = (text))

static inline fl_status fl_adjust_by_degrees(fl_adjustment *adjust, const fl_degrees_params *params,
                                             const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    double factor = fl_random_between(&context->random, FL_ENDS(params->degrees));
    return adjust(in, factor, out, context);
}
