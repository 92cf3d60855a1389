/* The ops that warp an image by a motion, which is stated or drawn. */
#include <math.h>

#include "ops/checks.h"
#include "ops/geometry/change.h"
#include "ops/image/parameters.h"

/* Each op lists its own in its table. */
typedef struct warp_params {
    fl_floats degrees, translate, scale, shear, center;
    double angle, factor;
    int resample;
    bool expand, round_shift;
    fl_ints fill_value;
    fl_targets targets;
} warp_params;

static const char *const resample_names[] = { FL_BASIC_INTERPOLATIONS, NULL };

/* A list is whole pairs of bounds, or one number d for [-d, d]. */
static fl_status check_ranges(const char *name, fl_floats ranges, fl_error *err)
{
    const double *bounds = ranges.values;
    if (ranges.count == 1 && bounds[0] < 0)
        return fl_fail(err, FL_ERR_JOB, "`%s` is %g; one number must be at least 0, so give [least, most]",
                       name, bounds[0]);
    if (ranges.count == 3)
        return fl_fail(err, FL_ERR_JOB,
                       "`%s` has 3 values; give [least x, most x] or [least x, most x, least y, most y]",
                       name);
    return FL_OK;
}

/* A value in range number `which`, or `otherwise` if there is no such range. */
static double draw_in_range(fl_random *random, fl_floats ranges, int which, double otherwise)
{
    int first = 2 * which;
    if (first >= ranges.count)
        return otherwise;
    return ranges.count == 1 ? fl_random_between(random, -ranges.values[0], ranges.values[0])
                             : fl_random_between(random, ranges.values[first], ranges.values[first + 1]);
}

static fl_status warp_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const warp_params *params = state;
    fl_extent size = params->expand ? (fl_extent){ FL_ANY_SIZE, FL_ANY_SIZE } : fl_bound_extent(binding);
    fl_status status = check_ranges("degrees", params->degrees, err);
    if (status == FL_OK)
        status = check_ranges("translate", params->translate, err);
    if (status == FL_OK)
        status = check_ranges("shear", params->shear, err);
    if (status == FL_OK)
        status = fl_bind_change(binding, size, err);
    return status == FL_OK ? fl_bind_fill(binding, params->fill_value, err) : status;
}

static fl_status warp(const fl_mover *self, fl_motion motion, fl_extent size, const fl_tensor *in,
                      fl_tensor *out, fl_context *context)
{
    const warp_params *params = self->params;
    fl_interpolation chosen = fl_filter_chosen(params->resample, false).interpolation;
    fl_warping warping = { fl_motion_inverse(&motion), size, chosen == FL_AREA ? FL_LINEAR : chosen,
                           params->fill_value };
    return fl_apply_change(&(fl_change){ .warp = &warping }, &self->followers, in, out, context);
}

static fl_motion draw_motion(const warp_params *params, fl_extent image, fl_random *random)
{
    fl_motion motion = { .centre = fl_middle_of(image) };
    motion.angle = draw_in_range(random, params->degrees, 0, 0);
    motion.translate.x = draw_in_range(random, params->translate, 0, 0) * (double)image.width;
    motion.translate.y = draw_in_range(random, params->translate, 1, 0) * (double)image.height;
    if (params->round_shift)
        motion.translate = (fl_point){ round(motion.translate.x), round(motion.translate.y) };
    motion.scale = draw_in_range(random, params->scale, 0, 1);
    motion.shear.x = draw_in_range(random, params->shear, 0, 0);
    motion.shear.y = draw_in_range(random, params->shear, 1, 0);
    return motion;
}

static fl_status affine_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const fl_mover *self = state;
    const warp_params *params = self->params;
    fl_extent image = fl_extent_of(&in->type);
    return warp(self, draw_motion(params, image, &context->random), image, in, out, context);
}

#define DEGREES_PARAM(direction)                                                                             \
    FL_PARAM(FLOATS, warp_params, degrees, .is_range = true, .required = true, .min = -1e6, .max = 1e6,      \
             .min_count = 1, .max_count = 2,                                                                 \
             .help = "The range of the angle, " direction ", drawn uniformly. One number d means [-d, d].")

#define RESAMPLE_PARAM                                                                                       \
    FL_PARAM(CHOICE, warp_params, resample, .preset = "nearest", .choices = resample_names,                  \
             .help = "The filter. bilinear and bicubic are other names for linear and cubic, and area acts " \
                     "as linear, as in OpenCV.")

#define FILL_PARAM                                                                                           \
    FL_FILL_PARAM(warp_params, "For the area that the image leaves bare: one value, or one for each "        \
                               "channel.")

static const fl_param affine_table[] = {
    DEGREES_PARAM("clockwise"),
    FL_PARAM(FLOATS, warp_params, translate, .is_range = true, .min = -1, .max = 1, .min_count = 2,
             .max_count = 4,
             .help = "The shift, in fractions of the size: [least x, most x] or [least x, most x, least y, "
                     "most y]. torchvision's (a, b) is [-a, a, -b, b] here."),
    FL_PARAM(FLOATS, warp_params, scale, .is_range = true, .min = 1e-3, .max = 1e3, .min_count = 2,
             .max_count = 2, .help = "The range of the factor that enlarges the image."),
    FL_PARAM(FLOATS, warp_params, shear, .is_range = true, .min = -89, .max = 89, .min_count = 1,
             .max_count = 4,
             .help = "In degrees: one number d for [-d, d] along x, [least x, most x], or [least x, most x, "
                     "least y, most y]."),
    RESAMPLE_PARAM,
    FILL_PARAM,
    FL_TARGET_PARAMS(warp_params),
    FL_PARAM(BOOL, warp_params, round_shift, .preset = "false", .is_addition = true,
             .help = "Shift by whole pixels, as torchvision does."),
    { 0 },
};

const fl_def fl_op_random_affine = {
    .name = "random_affine",
    .summary = "Shear, turn, scale and shift an image at random about its middle, keeping its size.",
    .matches =
        "For the values drawn, Pillow's Image.transform with torchvision's matrix: nearest exactly but "
        "for ties, the others within 1 level",
    .version = 1,
    .params = affine_table,
    .bind = warp_bind,
    .apply = affine_apply,
    .random = true,
    .takes_frames = true,
};

/* As in Pillow, a side grows by the same whole number of pixels at both ends. */
static int64_t covering(double middle, double reach)
{
    return (int64_t)(ceil(middle + reach) - floor(middle - reach));
}

static fl_extent expanded(fl_extent image, double angle)
{
    fl_affine turn = fl_motion_inverse(&(fl_motion){ .angle = angle, .scale = 1 });
    double cosine = fabs(turn.xx), sine = fabs(turn.xy);
    if (cosine == 0)
        return (fl_extent){ image.width, image.height };
    fl_point half = fl_middle_of(image);
    return (fl_extent){ covering(half.y, sine * half.x + cosine * half.y),
                        covering(half.x, cosine * half.x + sine * half.y) };
}

static fl_status turn(const fl_mover *self, double degrees, const fl_tensor *in, fl_tensor *out,
                      fl_context *context)
{
    const warp_params *params = self->params;
    fl_extent size = fl_extent_of(&in->type);
    fl_motion motion = { .angle = -degrees, .scale = 1, .centre = fl_middle_of(size) };
    if (params->expand) {
        size = expanded(size, motion.angle);
        fl_point middle = fl_middle_of(size);
        motion.translate = (fl_point){ middle.x - motion.centre.x, middle.y - motion.centre.y };
    } else if (params->center.count) {
        motion.centre = (fl_point){ params->center.values[0], params->center.values[1] };
    }
    return warp(self, motion, size, in, out, context);
}

static fl_status rotation_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const warp_params *params = ((const fl_mover *)state)->params;
    return turn(state, draw_in_range(&context->random, params->degrees, 0, 0), in, out, context);
}

#define TURN_PARAMS                                                                                          \
    RESAMPLE_PARAM,                                                                                          \
        FL_PARAM(BOOL, warp_params, expand, .preset = "false",                                               \
                 .help = "Make the output large enough for the whole image. `center` then has no effect."),  \
        FL_PARAM(FLOATS, warp_params, center, .min = -FL_MAX_IMAGE_SIDE, .max = FL_MAX_IMAGE_SIDE,           \
                 .min_count = 2, .max_count = 2,                                                             \
                 .help =                                                                                     \
                     "[x, y] of the point that stays, from the top left corner. Unset, it is the middle."),  \
        FILL_PARAM, FL_TARGET_PARAMS(warp_params)

static const fl_param rotation_table[] = {
    DEGREES_PARAM("anticlockwise"),
    TURN_PARAMS,
    { 0 },
};

const fl_def fl_op_random_rotation = {
    .name = "random_rotation",
    .summary = "Turn an image by a random angle.",
    .matches = "For the angle drawn, Pillow's Image.rotate: nearest exactly, the others within 1 level",
    .version = 1,
    .params = rotation_table,
    .bind = warp_bind,
    .apply = rotation_apply,
    .random = true,
    .takes_frames = true,
};

#define ANGLE_PARAM(direction)                                                                               \
    FL_PARAM_AT(FLOAT, warp_params, "degrees", angle, .required = true, .min = -1e6, .max = 1e6,             \
                .help = "The angle, " direction ".")

static fl_status rotate_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const warp_params *params = ((const fl_mover *)state)->params;
    return turn(state, params->angle, in, out, context);
}

const fl_def fl_op_rotate = {
    .name = "rotate",
    .summary = "Turn an image by a stated angle.",
    .matches = "Pillow's Image.rotate: nearest exactly, the others within 1 level",
    .version = 1,
    .params = (const fl_param[]){ ANGLE_PARAM("anticlockwise"), TURN_PARAMS, { 0 } },
    .bind = warp_bind,
    .apply = rotate_apply,
    .takes_frames = true,
};

static fl_status stated_bind(const void *state, fl_binding *binding, fl_error *err)
{
    fl_status status = fl_bind_change(binding, fl_bound_extent(binding), err);
    return status == FL_OK ? fl_bind_fill(binding, ((const warp_params *)state)->fill_value, err) : status;
}

static fl_status stated_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const warp_params *params = ((const fl_mover *)state)->params;
    fl_extent image = fl_extent_of(&in->type);
    const double *shift = params->translate.values, *shear = params->shear.values;
    fl_motion motion = { .centre = fl_middle_of(image),
                         .angle = params->angle,
                         .translate = { shift[0] * (double)image.width, shift[1] * (double)image.height },
                         .scale = params->factor,
                         .shear = { shear[0], params->shear.count > 1 ? shear[1] : 0 } };
    return warp(state, motion, image, in, out, context);
}

static const fl_param stated_table[] = {
    ANGLE_PARAM("clockwise"),
    FL_PARAM(FLOATS, warp_params, translate, .required = true, .min = -1, .max = 1, .min_count = 2,
             .max_count = 2, .help = "The shift [x, y], in fractions of the size."),
    FL_PARAM_AT(FLOAT, warp_params, "scale", factor, .required = true, .min = 1e-3, .max = 1e3,
                .help = "The factor that enlarges the image."),
    FL_PARAM(FLOATS, warp_params, shear, .required = true, .min = -89, .max = 89, .min_count = 1,
             .max_count = 2, .help = "In degrees: along x, or [x, y]."),
    RESAMPLE_PARAM,
    FILL_PARAM,
    FL_TARGET_PARAMS(warp_params),
    { 0 },
};

const fl_def fl_op_affine = {
    .name = "affine",
    .summary = "Shear, turn, scale and shift an image about its middle by stated amounts, keeping its size.",
    .matches = "random_affine with ranges of one value, exactly",
    .version = 1,
    .params = stated_table,
    .bind = stated_bind,
    .apply = stated_apply,
    .takes_frames = true,
};
