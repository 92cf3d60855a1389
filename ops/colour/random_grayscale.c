#include "ops/checks.h"
#include "ops/colour/adjust.h"
#include "ops/view/amend.h"

typedef struct random_grayscale_params {
    double prob;
} random_grayscale_params;

static fl_status random_grayscale_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                        fl_context *context)
{
    const random_grayscale_params *params = state;
    if (fl_channels_of(&in->type) > 1 && fl_random_unit(&context->random) < params->prob)
        return fl_make_grey(in, FL_RGB_CHANNELS, out, context);
    *out = *in;
    return FL_OK;
}

static const fl_param random_grayscale_table[] = {
    FL_PARAM(FLOAT, random_grayscale_params, prob, .preset = "0.1", .min = 0, .max = 1,
             .help = "The chance of turning grey."),
    { 0 },
};

const fl_def fl_op_random_grayscale = {
    .name = "random_grayscale",
    .summary = "Turn a uint8 image grey, by chance. It keeps its number of channels.",
    .matches = "Pillow's convert(\"L\"), exactly",
    .version = 1,
    .params = random_grayscale_table,
    .bind = fl_bind_colour_image,
    .apply = random_grayscale_apply,
    .random = true,
    .takes_frames = true,
};
