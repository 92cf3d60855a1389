#include "ops/checks.h"
#include "ops/colour/adjust.h"
#include "ops/view/view.h"

typedef struct posterize_params {
    fl_ints bits;
} posterize_params;

static fl_status random_posterize_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                        fl_context *context)
{
    const posterize_params *params = state;
    int bits = (int)fl_random_inclusive(&context->random, FL_ENDS(params->bits));
    return fl_posterize(in, bits, out, context);
}

static const fl_param random_posterize_table[] = {
    FL_PARAM(INTS, posterize_params, bits, .is_range = true, .preset = "[8, 8]", .min = 1, .max = 8,
             .min_count = 1, .max_count = 2,
             .help = "How many bits to keep: a number, or an inclusive range to draw from uniformly."),
    { 0 },
};

const fl_def fl_op_random_posterize = {
    .name = "random_posterize",
    .summary = "Keep only the highest bits of each value of a uint8 image.",
    .matches = "Pillow's ImageOps.posterize, exactly",
    .version = 1,
    .params = random_posterize_table,
    .bind = fl_bind_colour_image,
    .apply = random_posterize_apply,
    .random = true,
    .amends = FL_AMENDS_TABLE,
    .takes_frames = true,
};
