/* One move at a level that is drawn from a continuous scale, as in timm's policies. */
#include <math.h>

#include "base/numbers.h"
#include "ops/checks.h"
#include "ops/colour/adjust.h"
#include "ops/elementary.h"
#include "ops/geometry/change.h"
#include "ops/view/amend.h"

typedef enum move_kind {
    SHEAR_X,
    SHEAR_Y,
    TRANSLATE_X,
    TRANSLATE_Y,
    SHIFT_X,
    SHIFT_Y,
    ROTATE,
    BRIGHTNESS,
    COLOR,
    CONTRAST,
    SHARPNESS,
    POSTERIZE,
    SOLARIZE,
    SOLARIZE_ADD
} move_kind;

static const char *const move_names[] = { "shear_x",   "shear_y",   "translate_x", "translate_y",  "shift_x",
                                          "shift_y",   "rotate",    "brightness",  "color",        "contrast",
                                          "sharpness", "posterize", "solarize",    "solarize_add", NULL };

static const double full_level = 10, least_factor = 0.1;

typedef struct move_params {
    int move;
    double reach, base;
    bool both_ways;
    fl_floats level;
    double level_std, level_max;
    int interpolation;
    fl_ints fill_value;
    fl_targets targets;
} move_params;

static fl_status random_move_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const move_params *params = state;
    fl_status status = fl_bind_colour_image(params, binding, err);
    if (status == FL_OK)
        status = fl_bind_mover(binding, fl_bound_extent(binding), err);
    binding->moves_pixels = params->move < BRIGHTNESS;
    return status == FL_OK ? fl_bind_fill(binding, params->fill_value, err) : status;
}

/* Marsaglia's polar method. */
static double draw_normal(fl_random *random)
{
    for (;;) {
        double x = fl_random_between(random, -1, 1), y = fl_random_between(random, -1, 1);
        double square = x * x + y * y;
        if (square > 0 && square < 1)
            return x * sqrt(-2 * fl_log(square) / square);
    }
}

static double draw_change(const move_params *params, fl_random *random)
{
    double level = fl_random_between(random, FL_ENDS(params->level));
    if (params->level_std > 0)
        level += params->level_std * draw_normal(random);
    double change = FL_MIN(FL_MAX(level, 0), params->level_max) / full_level * params->reach;
    return params->both_ways && fl_random_below(random, 2) ? -change : change;
}

static fl_affine inverse_of(move_kind move, double amount, fl_extent size)
{
    if (move == ROTATE)
        return fl_motion_inverse(&(fl_motion){ .angle = -amount, .scale = 1, .centre = fl_middle_of(size) });
    return (fl_affine){ .xx = 1,
                        .xy = move == SHEAR_X ? amount : 0,
                        .x0 = amount * (move == TRANSLATE_X ? (double)size.width : move == SHIFT_X),
                        .yx = move == SHEAR_Y ? amount : 0,
                        .yy = 1,
                        .y0 = amount * (move == TRANSLATE_Y ? (double)size.height : move == SHIFT_Y) };
}

static fl_status random_move_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                   fl_context *context)
{
    static fl_adjustment *const blends[] = { fl_adjust_brightness, fl_adjust_saturation, fl_adjust_contrast,
                                             fl_adjust_sharpness };
    static const fl_interpolation filters[] = { FL_NEAREST, FL_LINEAR, FL_CUBIC };
    const fl_mover *self = state;
    const move_params *params = self->params;
    move_kind move = (move_kind)params->move;
    double change = draw_change(params, &context->random), amount = params->base + change;
    int whole = (int)FL_MIN(FL_MAX(params->base + trunc(change), 0), UINT8_MAX + 1);
    fl_extent size = fl_extent_of(&in->type);
    fl_status status = move >= BRIGHTNESS ? fl_move_followers(&(fl_change){ 0 }, &self->followers, size,
                                                              in + 1, out + 1, context)
                                          : FL_OK;
    if (status != FL_OK)
        return status;
    if (move == POSTERIZE)
        return fl_posterize(in, FL_MIN(whole, 8), out, context);
    if (move == SOLARIZE)
        return fl_solarize(in, whole, UINT8_MAX, out, context);
    if (move == SOLARIZE_ADD)
        return fl_lift_shadows(in, FL_MIN(whole, 128), out, context);
    if (move >= BRIGHTNESS)
        return blends[move - BRIGHTNESS](in, FL_MAX(amount, least_factor), out, context);
    int64_t filter = params->interpolation < (int)FL_COUNT_OF(filters)
                         ? params->interpolation
                         : 1 + fl_random_below(&context->random, 2);
    fl_warping warping = { inverse_of(move, amount, size), size, filters[filter], params->fill_value };
    return fl_apply_change(&(fl_change){ .warp = &warping }, &self->followers, in, out, context);
}

static const fl_param random_move_table[] = {
    FL_PARAM(CHOICE, move_params, move, .required = true, .choices = move_names,
             .help =
                 "Its amount is a slope to shear, a share of the side to translate, pixels to shift, "
                 "degrees to rotate, bits to posterize, a threshold to solarize, what solarize_add adds to "
                 "values below 128, and otherwise a factor of at least 0.1."),
    FL_PARAM(FLOAT, move_params, reach, .required = true, .min = -1e4, .max = 1e4,
             .help = "How much the amount changes from level 0 to level 10."),
    FL_PARAM(FLOAT, move_params, base, .preset = "0", .min = -1e4, .max = 1e4,
             .help = "The amount at level 0."),
    FL_PARAM(BOOL, move_params, both_ways, .preset = "false", .help = "Negate the change half of the time."),
    FL_PARAM(FLOATS, move_params, level, .is_range = true, .preset = "10", .min = 0, .max = 100,
             .min_count = 1, .max_count = 2, .help = "A number, or a range to draw from uniformly."),
    FL_PARAM(FLOAT, move_params, level_std, .preset = "0", .min = 0, .max = 100,
             .help = "The standard deviation of normal noise that is added to the level."),
    FL_PARAM(FLOAT, move_params, level_max, .preset = "10", .min = 0, .max = 100,
             .help = "The level is then clipped to lie from 0 to this."),
    FL_PARAM(CHOICE, move_params, interpolation, .preset = "linear",
             .choices = (const char *const[]){ "nearest", "linear", "cubic", "random", NULL },
             .help = "The filter of the moves that warp. random draws linear or cubic."),
    FL_FILL_PARAM(move_params, "The colour of what they uncover: one value, or one for each channel."),
    FL_ADDED_TARGET_PARAMS(move_params),
    { 0 },
};

const fl_def fl_op_random_move = {
    .name = "random_move",
    .summary = "Make one colour or geometry move on a uint8 image, at a random level. timm's policies are "
               "random_choice and random_apply over these.",
    .matches = "For the level drawn, timm's AugmentOp: the warps within 1 level, and the others exactly",
    .version = 1,
    .params = random_move_table,
    .bind = random_move_bind,
    .apply = random_move_apply,
    .random = true,
    .takes_frames = true,
};
