#include "ops/image/flip.h"

static fl_status horizontal_flip_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                       fl_context *context)
{
    return fl_flip(state, FL_HORIZONTAL, in, out, context);
}

const fl_def fl_op_horizontal_flip = {
    .role = FL_ROLE_OP,
    .name = "horizontal_flip",
    .summary = "Mirror an image left to right.",
    .matches = "numpy.flip, exactly",
    .version = 1,
    .params_size = sizeof(fl_flip_params),
    .params = fl_flip_table,
    .bind = fl_flip_bind,
    .apply = horizontal_flip_apply,
    .amends = FL_AMENDS_FLIP,
};
