/* Gaussian blurring, for the ops with a fixed and with a random sigma. */
#pragma once

#include "ops/colour/inputs.h"

#define FL_MAX_BLUR_SIZE 1001
#define FL_MAX_BLUR_SIGMA 1e6

typedef struct fl_blur_params {
    fl_ints kernel_size;
    fl_floats sigma;
} fl_blur_params;

#define FL_BLUR_SIZE_PARAM                                                                                   \
    FL_PARAM(INTS, fl_blur_params, kernel_size, .required = true, .min = 1, .max = FL_MAX_BLUR_SIZE,         \
             .min_count = 1, .max_count = 2, .help = "An odd number, or two as [width, height].")

/* It serves as a definition's `bind`. */
FL_NODISCARD fl_status fl_bind_blur(const void *params, fl_binding *binding, fl_error *err);

/* `in` is not pending. A sigma of 0 is worked out from the kernel's size. */
FL_NODISCARD fl_status fl_blur(const fl_tensor *in, fl_ints kernel_size, double sigma_across,
                               double sigma_down, fl_tensor *out, fl_context *context);
