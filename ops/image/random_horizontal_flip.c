#include "ops/image/flip.h"

static fl_status random_horizontal_flip_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                              fl_context *context)
{
    return fl_flip_by_chance(state, FL_HORIZONTAL, in, out, context);
}

const fl_def fl_op_random_horizontal_flip = {
    .role = FL_ROLE_OP,
    .name = "random_horizontal_flip",
    .summary = "Mirror an image left to right, by chance.",
    .version = 1,
    .params_size = sizeof(fl_flip_params),
    .params = fl_random_flip_table,
    .bind = fl_flip_bind,
    .apply = random_horizontal_flip_apply,
    .random = true,
    .amends = FL_AMENDS_FLIP,
};
