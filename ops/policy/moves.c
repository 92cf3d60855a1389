#include "ops/policy/moves.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "ops/checks.h"
#include "ops/colour/adjust.h"
#include "ops/view/amend.h"

const fl_move_limits fl_usual_limits = {
    .shear = 0.3, .degrees = 30, .factor = 0.9, .translate_share = 150.0 / 331, .dropped_bits = 4
};

const char *const fl_policy_interpolations[] = { "nearest", "linear", "cubic", "bilinear", "bicubic", NULL };

fl_status fl_bind_policy(const void *params, fl_binding *binding, fl_error *err)
{
    fl_status status = fl_bind_colour_image(params, binding, err);
    if (status == FL_OK)
        status = fl_bind_mover(binding, fl_bound_extent(binding), err);
    return status == FL_OK ? fl_bind_fill(binding, ((const fl_policy_params *)params)->fill_value, err)
                           : status;
}

/* Whole pixels, towards 0. Rounding to a float first keeps a whole number from falling just short. */
static double shift_of(const fl_move_limits *limits, double share, int64_t side)
{
    return truncf((float)(share * (limits->translate_pixels + limits->translate_share * (double)side)));
}

/* Shears hold the top left corner still, as the first AutoAugment did. */
static fl_motion motion_of(fl_move move, const fl_move_limits *limits, double share, fl_extent size)
{
    fl_motion motion = { .scale = 1 };
    if (move == FL_MOVE_SHEAR_X) {
        motion.shear.x = fl_slope_degrees(share * limits->shear);
    } else if (move == FL_MOVE_SHEAR_Y) {
        motion.shear.y = fl_slope_degrees(share * limits->shear);
    } else if (move == FL_MOVE_TRANSLATE_X) {
        motion.translate.x = shift_of(limits, share, size.width);
    } else if (move == FL_MOVE_TRANSLATE_Y) {
        motion.translate.y = shift_of(limits, share, size.height);
    } else {
        motion.angle = share * limits->degrees;
        motion.centre = fl_middle_of(size);
    }
    return motion;
}

static fl_status warp(const fl_tensor *in, fl_move move, const fl_move_limits *limits, double share,
                      const fl_mover *policy, fl_tensor *out, fl_context *context)
{
    const fl_policy_params *params = policy->params;
    static const fl_interpolation by_name[] = { FL_NEAREST, FL_LINEAR, FL_CUBIC, FL_LINEAR, FL_CUBIC };
    fl_extent size = fl_extent_of(&in->type);
    fl_motion motion = motion_of(move, limits, share, size);
    bool moves_whole_pixels = move == FL_MOVE_TRANSLATE_X || move == FL_MOVE_TRANSLATE_Y;
    fl_warping warping = { fl_motion_inverse(&motion), size,
                           moves_whole_pixels ? FL_NEAREST : by_name[params->interpolation],
                           params->fill_value };
    size_t bytes = (size_t)policy->followers.count * sizeof *in;
    fl_tensor *before = fl_arena_alloc(&context->scratch, sizeof *in + bytes);
    if (!before)
        return fl_fail_memory(&context->error);
    *before = *in;
    memcpy(before + 1, out + 1, bytes);
    memset(out + 1, 0, bytes);
    return fl_apply_change(&(fl_change){ .warp = &warping, .is_further = true }, &policy->followers, before,
                           out, context);
}

fl_status fl_begin_moves(const fl_mover *policy, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const fl_policy_params *params = policy->params;
    fl_status status = fl_check_fill(params->fill_value, &in->type, &context->error);
    return status == FL_OK ? fl_apply_change(&(fl_change){ 0 }, &policy->followers, in, out, context)
                           : status;
}

fl_status fl_make_move(fl_tensor *columns, fl_move move, fl_strength strength, const fl_mover *policy,
                       fl_context *context)
{
    if (move == FL_MOVE_IDENTITY)
        return FL_OK;
    fl_tensor *image = columns;
    const fl_tensor in = *image;
    *image = (fl_tensor){ 0 };
    int64_t last = strength.bins - 1, bin = strength.bin;
    double share = (double)(fl_random_below(&context->random, 2) ? bin : -bin) / (double)last;
    double factor = 1 + share * strength.limits->factor;
    switch (move) {
    case FL_MOVE_BRIGHTNESS:
        return fl_adjust_brightness(&in, factor, image, context);
    case FL_MOVE_COLOR:
        return fl_adjust_saturation(&in, factor, image, context);
    case FL_MOVE_CONTRAST:
        return fl_adjust_contrast(&in, factor, image, context);
    case FL_MOVE_SHARPNESS:
        return fl_adjust_sharpness(&in, factor, image, context);
    case FL_MOVE_POSTERIZE:
        return fl_posterize(&in, 8 - (int)lrint((double)(bin * strength.limits->dropped_bits) / (double)last),
                            image, context);
    case FL_MOVE_SOLARIZE:
        return fl_solarize(&in, (int)fl_divide_up(UINT8_MAX * (last - bin), last), UINT8_MAX, image, context);
    case FL_MOVE_AUTO_CONTRAST:
        return fl_auto_contrast(&in, &(fl_outliers){ 0 }, image, context);
    case FL_MOVE_EQUALIZE:
        return fl_equalize(&in, image, context);
    case FL_MOVE_INVERT:
        return fl_solarize(&in, 0, UINT8_MAX, image, context);
    default:
        return warp(&in, move, strength.limits, share, policy, columns, context);
    }
}
