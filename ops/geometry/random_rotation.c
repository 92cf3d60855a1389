#include <math.h>

#include "ops/geometry/change.h"
#include "ops/geometry/ranges.h"

typedef struct rotation_params {
    fl_floats degrees;
    int resample;
    bool expand;
    fl_floats center;
    fl_ints fill_value;
    fl_targets targets;
} rotation_params;

static fl_status rotation_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const rotation_params *params = state;
    fl_extent size = params->expand ? (fl_extent){ FL_ANY_SIZE, FL_ANY_SIZE } : fl_bound_extent(binding);
    fl_status status = fl_check_ranges("degrees", params->degrees, err);
    if (status == FL_OK)
        status = fl_bind_change(binding, &params->targets, size, err);
    return status == FL_OK ? fl_bind_fill(binding, params->fill_value, err) : status;
}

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

static fl_status rotation_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const rotation_params *params = state;
    fl_extent size = fl_extent_of(&in->type);
    fl_motion motion = { .angle = -fl_draw_in_range(&context->random, params->degrees, 0, 0),
                         .scale = 1,
                         .centre = fl_middle_of(size) };
    if (params->expand) {
        size = expanded(size, motion.angle);
        fl_point middle = fl_middle_of(size);
        motion.translate = (fl_point){ middle.x - motion.centre.x, middle.y - motion.centre.y };
    } else if (params->center.count) {
        motion.centre = (fl_point){ params->center.values[0], params->center.values[1] };
    }
    fl_warping warping = { fl_motion_inverse(&motion), size, fl_resample_chosen(params->resample),
                           params->fill_value };
    return fl_apply_change(&(fl_change){ .warp = &warping }, &params->targets, in, out, context);
}

static const fl_param rotation_table[] = {
    FL_DEGREES_PARAM(rotation_params, "anticlockwise"),
    FL_RESAMPLE_PARAM(rotation_params),
    FL_PARAM(BOOL, rotation_params, expand, .preset = "false",
             .help = "Make the output large enough for the whole image. `center` then has no effect."),
    FL_PARAM(FLOATS, rotation_params, center, .min = -FL_MAX_IMAGE_SIDE, .max = FL_MAX_IMAGE_SIDE,
             .min_count = 2, .max_count = 2,
             .help = "[x, y] of the point that stays, from the top left corner. Unset, it is the middle."),
    FL_WARP_FILL_PARAM(rotation_params),
    FL_TARGET_PARAMS(rotation_params),
    { 0 },
};

const fl_def fl_op_random_rotation = {
    .name = "random_rotation",
    .summary = "Turn an image by a random angle.",
    .matches = "For the angle drawn, Pillow's Image.rotate: nearest exactly, the others within 1 level",
    .version = 1,
    .params = rotation_table,
    .bind = rotation_bind,
    .apply = rotation_apply,
    .random = true,
};
