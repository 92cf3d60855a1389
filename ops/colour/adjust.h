/*
 * The colour adjustments that ops and policies are made of. `in` is one uint8 image, grey or RGB, and may
 * be pending. `out` is another tensor, zeroed or an op's output, and is left pending where a table does the
 * work.
 */
#pragma once

#include "model/context.h"
#include "model/param.h"

/* These five also take float32. For the four that blend, an `amount` of 1 changes nothing, and it lies within
 * 0..FL_MAX_BLEND_FACTOR. */
typedef fl_status fl_adjustment(const fl_tensor *in, double amount, fl_tensor *out, fl_context *context);

FL_NODISCARD fl_adjustment fl_adjust_brightness; /* 0 gives black. */
FL_NODISCARD fl_adjustment fl_adjust_contrast;   /* 0 gives the mean grey. */
FL_NODISCARD fl_adjustment fl_adjust_saturation; /* 0 gives each pixel's grey. */
FL_NODISCARD fl_adjustment fl_adjust_sharpness;  /* 0 gives a smoothed image. */
FL_NODISCARD fl_adjustment fl_adjust_hue;        /* By a share of a full turn, from -0.5 to 0.5. */

/* With 1 or 3 channels. */
FL_NODISCARD fl_status fl_make_grey(const fl_tensor *in, int64_t channels, fl_tensor *out,
                                    fl_context *context);

/* Keep the highest `bits` of each value. */
FL_NODISCARD fl_status fl_posterize(const fl_tensor *in, int bits, fl_tensor *out, fl_context *context);

/* Invert the values from `low` to `high`, inclusive. */
FL_NODISCARD fl_status fl_solarize(const fl_tensor *in, int low, int high, fl_tensor *out,
                                   fl_context *context);

/* Add up to 128 to the values below 128. */
FL_NODISCARD fl_status fl_lift_shadows(const fl_tensor *in, int added, fl_tensor *out, fl_context *context);

FL_NODISCARD fl_status fl_equalize(const fl_tensor *in, fl_tensor *out, fl_context *context);
FL_NODISCARD fl_status fl_equalize_as_opencv(const fl_tensor *in, fl_tensor *out, fl_context *context);

/* The values that do not count towards a channel's range. */
typedef struct fl_outliers {
    double cutoff; /* Percent, at each end. */
    fl_ints ignore;
} fl_outliers;

FL_NODISCARD fl_status fl_auto_contrast(const fl_tensor *in, const fl_outliers *outliers, fl_tensor *out,
                                        fl_context *context);
