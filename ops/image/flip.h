/* What the four flips share. */
#pragma once

#include "ops/checks.h"
#include "ops/view/amend.h"

typedef struct fl_random_flip_params {
    double prob;
} fl_random_flip_params;

extern const fl_param fl_random_flip_table[];

/* `chance` is NULL for a flip that always happens. */
FL_NODISCARD fl_status fl_flip(const fl_random_flip_params *chance, fl_direction direction,
                               const fl_tensor *in, fl_tensor *out, fl_context *context);
