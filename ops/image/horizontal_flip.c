#include "ops/image/flip.h"

static fl_status horizontal_flip_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                       fl_context *context)
{
    return fl_flip(NULL, FL_HORIZONTAL, in, out, context);
}

const fl_def fl_op_horizontal_flip = {
    .role = FL_ROLE_OP,
    .name = "horizontal_flip",
    .summary = "Mirror an image left to right.",
    .version = 1,
    .bind = fl_bind_same_image,
    .apply = horizontal_flip_apply,
    .amends = FL_AMENDS_FLIP,
};
