#include "ops/checks.h"
#include "ops/colour/adjust.h"

static fl_status equalize_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    return fl_equalize(in, out, context);
}

const fl_def fl_op_equalize = {
    .name = "equalize",
    .summary = "Flatten the histogram of each channel of a uint8 image.",
    .matches = "Pillow's ImageOps.equalize, exactly",
    .version = 1,
    .bind = fl_bind_colour_image,
    .apply = equalize_apply,
};
