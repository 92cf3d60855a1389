/* The ops that make one adjustment, by a factor drawn from `degrees`. */
#include "ops/checks.h"
#include "ops/colour/adjust.h"
#include "ops/kernels/colour.h"

typedef struct factor_params {
    fl_floats degrees;
} factor_params;

#define DEGREES_PARAM(text)                                                                                  \
    FL_PARAM(FLOATS, factor_params, degrees, .is_range = true, .preset = "[0.1, 1.9]", .min = 0,             \
             .max = FL_MAX_BLEND_FACTOR, .min_count = 2, .max_count = 2, .help = (text))

static fl_status random_color_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                    fl_context *context)
{
    const factor_params *params = state;
    return fl_adjust_saturation(in, fl_random_between(&context->random, FL_ENDS(params->degrees)), out,
                                context);
}

static const fl_param random_color_table[] = {
    DEGREES_PARAM("The range of the factor, drawn uniformly. 0 gives grey, and 1 changes nothing."),
    { 0 },
};

const fl_def fl_op_random_color = {
    .name = "random_color",
    .summary = "Change the saturation of a uint8 or float32 image by a random factor.",
    .matches = "Pillow's ImageEnhance.Color, exactly",
    .version = 1,
    .params = random_color_table,
    .bind = fl_bind_adjustment,
    .apply = random_color_apply,
    .random = true,
    .takes_frames = true,
};

static fl_status random_sharpness_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                        fl_context *context)
{
    const factor_params *params = state;
    return fl_adjust_sharpness(in, fl_random_between(&context->random, FL_ENDS(params->degrees)), out,
                               context);
}

static const fl_param random_sharpness_table[] = {
    DEGREES_PARAM("The range of the factor, drawn uniformly. 0 smooths, and 1 changes nothing."),
    { 0 },
};

const fl_def fl_op_random_sharpness = {
    .name = "random_sharpness",
    .summary = "Change the sharpness of a uint8 or float32 image by a random factor.",
    .matches = "Pillow's ImageEnhance.Sharpness, exactly",
    .version = 1,
    .params = random_sharpness_table,
    .bind = fl_bind_adjustment,
    .apply = random_sharpness_apply,
    .random = true,
    .takes_frames = true,
};
