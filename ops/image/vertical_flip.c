#include "ops/image/flip.h"

static fl_status vertical_flip_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                     fl_context *context)
{
    return fl_flip(state, FL_VERTICAL, in, out, context);
}

const fl_def fl_op_vertical_flip = {
    .role = FL_ROLE_OP,
    .name = "vertical_flip",
    .summary = "Mirror an image top to bottom.",
    .matches = "numpy.flip, exactly",
    .version = 1,
    .params_size = sizeof(fl_flip_params),
    .params = fl_flip_table,
    .bind = fl_flip_bind,
    .apply = vertical_flip_apply,
    .amends = FL_AMENDS_FLIP,
};
