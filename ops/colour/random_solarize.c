#include "base/numbers.h"
#include "ops/checks.h"
#include "ops/colour/adjust.h"
#include "ops/view/view.h"

typedef struct solarize_params {
    fl_ints threshold;
} solarize_params;

static fl_status random_solarize_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                       fl_context *context)
{
    const solarize_params *params = state;
    int first = (int)fl_random_inclusive(&context->random, FL_ENDS(params->threshold));
    int second = (int)fl_random_inclusive(&context->random, FL_ENDS(params->threshold));
    int high = first == second ? UINT8_MAX : FL_MAX(first, second);
    return fl_solarize(in, FL_MIN(first, second), high, out, context);
}

static const fl_param random_solarize_table[] = {
    FL_PARAM(INTS, solarize_params, threshold, .is_range = true, .preset = "[0, 255]", .min = 0,
             .max = UINT8_MAX, .min_count = 1, .max_count = 2,
             .help = "Two levels are drawn from this inclusive range, and the values from one to the other "
                     "are inverted. "
                     "If they are equal, as when one number is given, so is every value above."),
    { 0 },
};

const fl_def fl_op_random_solarize = {
    .name = "random_solarize",
    .summary = "Invert the values of a uint8 image that lie in a random range, or above a threshold.",
    .matches = "Pillow's ImageOps.solarize, exactly, when one threshold is given",
    .version = 1,
    .params = random_solarize_table,
    .bind = fl_bind_colour_image,
    .apply = random_solarize_apply,
    .random = true,
    .amends = FL_AMENDS_TABLE,
    .takes_frames = true,
};
