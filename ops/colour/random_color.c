#include "ops/colour/degrees.h"

static fl_status random_color_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                    fl_context *context)
{
    return fl_adjust_by_degrees(fl_adjust_saturation, state, in, out, context);
}

static const fl_param random_color_table[] = {
    FL_FACTOR_RANGE_PARAM("The range of the factor, drawn uniformly. 0 gives grey, and 1 changes nothing."),
    { 0 },
};

const fl_def fl_op_random_color = {
    .name = "random_color",
    .summary = "Change the saturation of a uint8 image by a random factor.",
    .matches = "Pillow's ImageEnhance.Color, exactly",
    .version = 1,
    .params = random_color_table,
    .bind = fl_bind_colour_image,
    .apply = random_color_apply,
    .random = true,
};
