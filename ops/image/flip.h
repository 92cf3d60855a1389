/* What the four flips share. */
#pragma once

#include "ops/geometry/change.h"

typedef struct fl_flip_params {
    double prob; /* Only the random ones have it. */
    fl_targets targets;
} fl_flip_params;

extern const fl_param fl_flip_table[], fl_random_flip_table[];

FL_NODISCARD fl_status fl_flip_bind(const void *params, fl_binding *binding, fl_error *err);

FL_NODISCARD fl_status fl_flip(const fl_flip_params *params, fl_direction direction, const fl_tensor *in,
                               fl_tensor *out, fl_context *context);

FL_NODISCARD fl_status fl_flip_by_chance(const fl_flip_params *params, fl_direction direction,
                                         const fl_tensor *in, fl_tensor *out, fl_context *context);
