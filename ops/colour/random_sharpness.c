#include "ops/colour/degrees.h"

static fl_status random_sharpness_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                        fl_context *context)
{
    return fl_adjust_by_degrees(fl_adjust_sharpness, state, in, out, context);
}

static const fl_param random_sharpness_table[] = {
    FL_FACTOR_RANGE_PARAM("The range of the factor, drawn uniformly. 0 smooths, and 1 changes nothing."),
    { 0 },
};

const fl_def fl_op_random_sharpness = {
    .name = "random_sharpness",
    .summary = "Change the sharpness of a uint8 image by a random factor.",
    .matches = "Pillow's ImageEnhance.Sharpness, exactly",
    .version = 1,
    .params = random_sharpness_table,
    .bind = fl_bind_colour_image,
    .apply = random_sharpness_apply,
    .random = true,
};
