#include "ops/colour/blur.h"

static fl_status gaussian_blur_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                     fl_context *context)
{
    const fl_blur_params *params = state;
    return fl_blur(in, params->kernel_size, FL_ENDS(params->sigma), out, context);
}

static const fl_param gaussian_blur_table[] = {
    FL_BLUR_SIZE_PARAM,
    FL_PARAM(
        FLOATS, fl_blur_params, sigma, .preset = "0", .min = 0, .max = FL_MAX_BLUR_SIGMA, .min_count = 1,
        .max_count = 2,
        .help =
            "The standard deviation in pixels, or two as [across, down]. 0 means 0.15 * kernel_size + 0.35."),
    { 0 },
};

const fl_def fl_op_gaussian_blur = {
    .name = "gaussian_blur",
    .summary = "Blur an image of uint8 or floats, in single precision. Its edges are reflected.",
    .matches = "cv2.GaussianBlur on floats, within 0.52 of a level for uint8",
    .version = 1,
    .params = gaussian_blur_table,
    .bind = fl_bind_blur,
    .apply = gaussian_blur_apply,
};
