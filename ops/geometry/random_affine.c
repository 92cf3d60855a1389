#include "ops/geometry/change.h"
#include "ops/geometry/ranges.h"

typedef struct affine_params {
    fl_floats degrees, translate, scale, shear;
    int resample;
    fl_ints fill_value;
    fl_targets targets;
} affine_params;

static fl_status affine_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const affine_params *params = state;
    fl_status status = fl_check_ranges("degrees", params->degrees, err);
    if (status == FL_OK)
        status = fl_check_ranges("translate", params->translate, err);
    if (status == FL_OK)
        status = fl_check_ranges("shear", params->shear, err);
    if (status == FL_OK)
        status = fl_bind_change(binding, &params->targets, fl_bound_extent(binding), err);
    return status == FL_OK ? fl_bind_fill(binding, params->fill_value, err) : status;
}

static fl_motion draw_motion(const affine_params *params, fl_extent image, fl_random *random)
{
    fl_motion motion = { .centre = fl_middle_of(image) };
    motion.angle = fl_draw_in_range(random, params->degrees, 0, 0);
    motion.translate.x = fl_draw_in_range(random, params->translate, 0, 0) * (double)image.width;
    motion.translate.y = fl_draw_in_range(random, params->translate, 1, 0) * (double)image.height;
    motion.scale = fl_draw_in_range(random, params->scale, 0, 1);
    motion.shear.x = fl_draw_in_range(random, params->shear, 0, 0);
    motion.shear.y = fl_draw_in_range(random, params->shear, 1, 0);
    return motion;
}

static fl_status affine_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const affine_params *params = state;
    fl_extent image = fl_extent_of(&in->type);
    fl_motion motion = draw_motion(params, image, &context->random);
    fl_warping warping = { fl_motion_inverse(&motion), image, fl_resample_chosen(params->resample),
                           params->fill_value };
    return fl_apply_change(&(fl_change){ .warp = &warping }, &params->targets, in, out, context);
}

static const fl_param affine_table[] = {
    FL_DEGREES_PARAM(affine_params, "clockwise"),
    FL_PARAM(FLOATS, affine_params, translate, .is_range = true, .min = -1, .max = 1, .min_count = 2,
             .max_count = 4,
             .help = "The shift, in fractions of the size: [least x, most x] or [least x, most x, least y, "
                     "most y]. torchvision's (a, b) is [-a, a, -b, b] here."),
    FL_PARAM(FLOATS, affine_params, scale, .is_range = true, .min = 1e-3, .max = 1e3, .min_count = 2,
             .max_count = 2, .help = "The range of the factor that enlarges the image."),
    FL_PARAM(FLOATS, affine_params, shear, .is_range = true, .min = -89, .max = 89, .min_count = 1,
             .max_count = 4,
             .help = "In degrees: one number d for [-d, d] along x, [least x, most x], or [least x, most x, "
                     "least y, most y]."),
    FL_RESAMPLE_PARAM(affine_params),
    FL_WARP_FILL_PARAM(affine_params),
    FL_TARGET_PARAMS(affine_params),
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
    .bind = affine_bind,
    .apply = affine_apply,
    .random = true,
};
