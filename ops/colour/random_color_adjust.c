#include "base/numbers.h"
#include "ops/checks.h"
#include "ops/colour/adjust.h"
#include "ops/kernels/colour.h"

enum {
    ADJUSTMENTS = 4
};

typedef struct color_adjust_params {
    fl_floats brightness, contrast, saturation, hue;
} color_adjust_params;

typedef struct step {
    fl_adjustment *adjust;
    double low, high;
} step;

/* The adjustments whose range can change the image. */
typedef struct steps {
    int count;
    step list[ADJUSTMENTS];
} steps;

static fl_status add_step(steps *all, const char *name, fl_floats given, fl_adjustment *adjust, fl_error *err)
{
    double neutral = adjust == fl_adjust_hue ? 0 : 1;
    step next = { adjust, FL_ENDS(given) };
    if (given.count == 1) {
        double reach = given.values[0];
        if (reach < 0)
            return fl_fail(err, FL_ERR_JOB, "`%s` is %g; give a number of 0 or more, or a range", name,
                           reach);
        next.low = neutral == 0 ? -reach : FL_MAX(neutral - reach, 0);
        next.high = neutral + reach;
    }
    if (next.low != neutral || next.high != neutral)
        all->list[all->count++] = next;
    return FL_OK;
}

static fl_status random_color_adjust_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const color_adjust_params *params = state;
    steps *all = binding->own;
    fl_status status = add_step(all, "brightness", params->brightness, fl_adjust_brightness, err);
    if (status == FL_OK)
        status = add_step(all, "contrast", params->contrast, fl_adjust_contrast, err);
    if (status == FL_OK)
        status = add_step(all, "saturation", params->saturation, fl_adjust_saturation, err);
    if (status == FL_OK)
        status = add_step(all, "hue", params->hue, fl_adjust_hue, err);
    return status == FL_OK ? fl_bind_adjustment(params, binding, err) : status;
}

static fl_status random_color_adjust_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                           fl_context *context)
{
    steps left = *(const steps *)state;
    fl_tensor image = *in;
    fl_status status = FL_OK;
    while (status == FL_OK && left.count > 0) {
        step *drawn = &left.list[fl_random_below(&context->random, left.count--)];
        fl_tensor next = left.count == 0 ? *out : (fl_tensor){ 0 };
        status = drawn->adjust(&image, fl_random_between(&context->random, drawn->low, drawn->high), &next,
                               context);
        image = next;
        *drawn = left.list[left.count];
    }
    *out = image;
    return status;
}

#define FACTOR_PARAM(field, text)                                                                            \
    FL_PARAM(FLOATS, color_adjust_params, field, .is_range = true, .preset = "[1, 1]", .min = 0,             \
             .max = FL_MAX_BLEND_FACTOR, .min_count = 1, .max_count = 2, .help = (text))

static const fl_param random_color_adjust_table[] = {
    FACTOR_PARAM(brightness,
                 "The range of a factor, drawn uniformly, where 0 gives black and 1 changes nothing. "
                 "A number v means [max(0, 1 - v), 1 + v]."),
    FACTOR_PARAM(contrast, "Likewise, where 0 gives the image's mean grey."),
    FACTOR_PARAM(saturation, "Likewise, where 0 gives each pixel's grey."),
    FL_PARAM(FLOATS, color_adjust_params, hue, .is_range = true, .preset = "[0, 0]", .min = -0.5, .max = 0.5,
             .min_count = 1, .max_count = 2,
             .help = "The range of a shift, as a share of the colour circle. A number v means [-v, v]."),
    { 0 },
};

const fl_def fl_op_random_color_adjust = {
    .name = "random_color_adjust",
    .summary = "Colour jitter: change the brightness, contrast, saturation and hue of a uint8 or float32 "
               "image, in random order.",
    .matches = "Pillow's ImageEnhance, exactly; for hue, OpenCV's HSV in floats, within 0.52 of a level",
    .version = 1,
    .params = random_color_adjust_table,
    .state_size = sizeof(steps),
    .bind = random_color_adjust_bind,
    .apply = random_color_adjust_apply,
    .random = true,
    .takes_frames = true,
};
