#include "ops/checks.h"
#include "ops/colour/adjust.h"

static fl_status auto_contrast_bind(const void *params, fl_binding *binding, fl_error *err)
{
    double cutoff = ((const fl_outliers *)params)->cutoff;
    if (cutoff >= 50)
        return fl_fail(err, FL_ERR_JOB,
                       "a `cutoff` of %g percent at each end leaves no pixels; give less than 50", cutoff);
    return fl_bind_colour_image(params, binding, err);
}

static fl_status auto_contrast_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                     fl_context *context)
{
    return fl_auto_contrast(in, state, out, context);
}

static const fl_param auto_contrast_table[] = {
    FL_PARAM(FLOAT, fl_outliers, cutoff, .preset = "0.0", .min = 0, .max = 50,
             .help =
                 "The percentage of the darkest pixels, and of the lightest, that do not count. Below 50."),
    FL_PARAM(INTS, fl_outliers, ignore, .min = 0, .max = UINT8_MAX,
             .help = "Values that do not count, such as a background's."),
    { 0 },
};

const fl_def fl_op_auto_contrast = {
    .name = "auto_contrast",
    .summary = "Stretch each channel of a uint8 image to run from 0 to 255.",
    .matches = "Pillow's ImageOps.autocontrast, exactly",
    .version = 1,
    .params = auto_contrast_table,
    .bind = auto_contrast_bind,
    .apply = auto_contrast_apply,
    .takes_frames = true,
};
