/* Parameters that the two random warps share. */
#pragma once

#include "base/random.h"
#include "model/param.h"
#include "ops/image/parameters.h"

/* An fl_floats field named `degrees`. */
#define FL_DEGREES_PARAM(type, direction)                                                                    \
    FL_PARAM(FLOATS, type, degrees, .is_range = true, .required = true, .min = -1e6, .max = 1e6,             \
             .min_count = 1, .max_count = 2,                                                                 \
             .help = "The range of the angle, " direction ", drawn uniformly. One number d means [-d, d].")

/* An int field named `resample`. */
#define FL_RESAMPLE_PARAM(type)                                                                              \
    FL_PARAM(CHOICE, type, resample, .preset = "nearest", .choices = fl_resample_names,                      \
             .help = "The filter. bilinear and bicubic are other names for linear and cubic, and area acts " \
                     "as linear, as in OpenCV.")

#define FL_WARP_FILL_PARAM(type)                                                                             \
    FL_FILL_PARAM(type, "For the area that the image leaves bare: one value, or one for each channel.")

extern const char *const fl_resample_names[];

fl_interpolation fl_resample_chosen(int resample);

/* FL_ERR_JOB unless the list is whole pairs of bounds, or one number d for [-d, d]. */
FL_NODISCARD fl_status fl_check_ranges(const char *name, fl_floats ranges, fl_error *err);

/* A value in range number `which`, or `otherwise` if there is no such range. */
double fl_draw_in_range(fl_random *random, fl_floats ranges, int which, double otherwise);
