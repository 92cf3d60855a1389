/* The parts of `random_resized_crop`, which `random_crop_decode_resize` shares. */
#pragma once

#include "ops/geometry/change.h"

typedef struct fl_resized_crop_params {
    fl_ints size;
    fl_floats scale, ratio;
    int interpolation;
    int64_t max_attempts;
    bool antialias;
    fl_targets targets;
} fl_resized_crop_params;

extern const fl_param fl_resized_crop_table[];

typedef struct fl_resized_crop {
    const fl_node *node;
    int inputs;
    double log_ratio[2];
} fl_resized_crop;

/* Check the parameters, bind the targets and fill in `crop`. The image's type is left to the caller. */
FL_NODISCARD fl_status fl_resized_crop_prepare(fl_resized_crop *crop, fl_binding *binding, fl_error *err);

FL_NODISCARD fl_status fl_resized_crop_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                             fl_context *context);
