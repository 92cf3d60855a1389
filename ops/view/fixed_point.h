/* A filter in the form that the 8-bit kernels take. */
#pragma once

#include "ops/kernels/kernels.h"
#include "ops/view/filter.h"

typedef struct fl_fixed_filter {
    fl_axis vertical, horizontal;
    fl_taps across; /* Its offsets count from horizontal.start. */
    fl_weights down;
} fl_fixed_filter;

/* For the part `window` of the resampled image, right to left if `mirrored`. False when memory runs out. */
FL_NODISCARD bool fl_fixed_filter_build(const fl_resampling *resampling, fl_box window, int channels,
                                        bool mirrored, fl_arena *arena, fl_fixed_filter *out);
