/* The ops that make one adjustment by a stated amount, and so may come before a cache. */
#include "ops/checks.h"
#include "ops/colour/adjust.h"
#include "ops/kernels/colour.h"
#include "ops/view/view.h"

typedef struct fixed_params {
    double factor;
    int64_t bits;
    fl_ints threshold;
} fixed_params;

#define ADJUSTMENT(what, least, most, meaning, reference)                                                    \
    static fl_status what##_apply(const void *state, const fl_tensor *in, fl_tensor *out,                    \
                                  fl_context *context)                                                       \
    {                                                                                                        \
        return fl_adjust_##what(in, ((const fixed_params *)state)->factor, out, context);                    \
    }                                                                                                        \
    const fl_def fl_op_adjust_##what = {                                                                     \
        .name = "adjust_" #what,                                                                             \
        .summary = "Change the " #what " of a uint8 or float32 image by a stated amount.",                   \
        .matches = (reference),                                                                              \
        .version = 1,                                                                                        \
        .params =                                                                                            \
            (const fl_param[]){ FL_PARAM_AT(FLOAT, fixed_params, #what "_factor", factor, .required = true,  \
                                            .min = (least), .max = (most), .help = (meaning)),               \
                                { 0 } },                                                                     \
        .bind = fl_bind_adjustment,                                                                          \
        .takes_frames = true,                                                                                \
        .apply = what##_apply,                                                                               \
    }

#define BLEND(what, at_zero, enhancer)                                                                       \
    ADJUSTMENT(what, 0, FL_MAX_BLEND_FACTOR, "0 gives " at_zero ", and 1 changes nothing.",                  \
               "Pillow's ImageEnhance." enhancer ", exactly")

BLEND(brightness, "black", "Brightness");
BLEND(contrast, "the image's mean grey", "Contrast");
BLEND(saturation, "each pixel's grey", "Color");
BLEND(sharpness, "a smoothed image", "Sharpness");
ADJUSTMENT(hue, -0.5, 0.5, "A share of the colour circle.", "OpenCV's HSV in floats, within 0.52 of a level");

static fl_status posterize_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    return fl_posterize(in, (int)((const fixed_params *)state)->bits, out, context);
}

const fl_def fl_op_posterize = {
    .name = "posterize",
    .summary = "Keep a stated number of the highest bits of each value of a uint8 image.",
    .matches = "Pillow's ImageOps.posterize, exactly",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, fixed_params, bits, .required = true, .min = 0, .max = 8, .help = "How many."),
            { 0 },
        },
    .bind = fl_bind_colour_image,
    .apply = posterize_apply,
    .amends = FL_AMENDS_TABLE,
    .takes_frames = true,
};

static fl_status solarize_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    fl_ints threshold = ((const fixed_params *)state)->threshold;
    int low = (int)threshold.values[0], high = (int)threshold.values[threshold.count - 1];
    return fl_solarize(in, low, low == high ? UINT8_MAX : high, out, context);
}

const fl_def fl_op_solarize = {
    .name = "solarize",
    .summary = "Invert the values of a uint8 image from a threshold up, or within a range.",
    .matches = "Pillow's ImageOps.solarize, exactly, when one threshold is given",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INTS, fixed_params, threshold, .required = true, .is_range = true, .min = 0,
                     .max = UINT8_MAX, .min_count = 1, .max_count = 2,
                     .help = "The lowest value that is inverted, or the lowest and the highest."),
            { 0 },
        },
    .bind = fl_bind_colour_image,
    .apply = solarize_apply,
    .amends = FL_AMENDS_TABLE,
    .takes_frames = true,
};
