/* The adjustments of adjust.h for one float32 image. They suit any scale, so they clip nothing. */
#pragma once

#include "model/context.h"

typedef fl_status fl_float_adjustment(const fl_tensor *in, double amount, fl_tensor *out,
                                      fl_context *context);

FL_NODISCARD fl_float_adjustment fl_float_brightness, fl_float_contrast, fl_float_saturation,
    fl_float_sharpness, fl_float_hue;
