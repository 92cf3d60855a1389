#include "ops/colour/blur.h"

static fl_status random_gaussian_blur_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                            fl_context *context)
{
    const fl_blur_params *params = state;
    double sigma = fl_random_between(&context->random, FL_ENDS(params->sigma));
    return fl_blur(in, params->kernel_size, sigma, sigma, out, context);
}

static const fl_param random_gaussian_blur_table[] = {
    FL_BLUR_SIZE_PARAM,
    FL_PARAM(FLOATS, fl_blur_params, sigma, .is_range = true, .preset = "[0.1, 2.0]", .min = 1e-6,
             .max = FL_MAX_BLUR_SIGMA, .min_count = 1, .max_count = 2,
             .help =
                 "The range of the standard deviation in pixels. One uniform draw serves both directions."),
    { 0 },
};

const fl_def fl_op_random_gaussian_blur = {
    .name = "random_gaussian_blur",
    .summary =
        "gaussian_blur with a random sigma. It always blurs: put it in random_apply to blur by chance.",
    .version = 1,
    .params = random_gaussian_blur_table,
    .bind = fl_bind_blur,
    .apply = random_gaussian_blur_apply,
    .random = true,
};
