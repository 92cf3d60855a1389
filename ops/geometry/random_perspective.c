#include "ops/geometry/change.h"
#include "ops/image/parameters.h"

enum {
    MOST_ATTEMPTS = 100
};

typedef struct perspective_params {
    double distortion_scale, prob;
    int interpolation;
    fl_ints fill_value;
    fl_targets targets;
} perspective_params;

static fl_status perspective_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_status status = fl_bind_change(binding, fl_bound_extent(binding), err);
    binding->takes_pending = true;
    return status == FL_OK ? fl_bind_fill(binding, ((const perspective_params *)params)->fill_value, err)
                           : status;
}

/* Whole pixels inwards, from the first of `length` or from the last. */
static double draw_inset(fl_random *random, int64_t length, double scale, bool from_last)
{
    int64_t half = length / 2, inset = fl_random_inclusive(random, 0, (int64_t)(scale * (double)half));
    return (double)(from_last ? length - 1 - inset : inset);
}

/* Corners that would fold the image over are drawn again. */
static bool draw_projection(fl_extent image, double scale, fl_random *random, fl_projection *out)
{
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        fl_point corners[4];
        for (int i = 0; i < 4; i++) {
            corners[i].x = draw_inset(random, image.width, scale, i == 1 || i == 2);
            corners[i].y = draw_inset(random, image.height, scale, i >= 2);
        }
        /* The image reaches one pixel past the corners that are moved. */
        if (fl_projection_onto((fl_point){ (double)image.width - 1, (double)image.height - 1 }, corners,
                               out) &&
            fl_projection_depth(out, (fl_point){ (double)image.width, 0 }) > 0 &&
            fl_projection_depth(out, (fl_point){ 0, (double)image.height }) > 0 &&
            fl_projection_depth(out, (fl_point){ (double)image.width, (double)image.height }) > 0)
            return true;
    }
    return false;
}

static fl_status perspective_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                   fl_context *context)
{
    const fl_mover *self = state;
    const perspective_params *params = self->params;
    fl_projection projection;
    fl_warping warping = { .size = fl_extent_of(&in->type),
                           .interpolation = fl_filter_chosen(params->interpolation, false).interpolation,
                           .fill = params->fill_value,
                           .projection = &projection };
    warping.interpolation = warping.interpolation == FL_AREA ? FL_LINEAR : warping.interpolation;
    bool warps = fl_random_unit(&context->random) < params->prob &&
                 draw_projection(warping.size, params->distortion_scale, &context->random, &projection);
    fl_status status = fl_check_fill(params->fill_value, &in->type, &context->error);
    return status == FL_OK ? fl_apply_change(&(fl_change){ .warp = warps ? &warping : NULL },
                                             &self->followers, in, out, context)
                           : status;
}

static const fl_param perspective_table[] = {
    FL_PARAM(FLOAT, perspective_params, distortion_scale, .preset = "0.5", .min = 0, .max = 1,
             .help =
                 "How far each corner may move inwards, as a share of half the width and half the height."),
    FL_PARAM(FLOAT, perspective_params, prob, .preset = "0.5", .min = 0, .max = 1,
             .help = "The chance that it is done."),
    FL_PARAM(CHOICE, perspective_params, interpolation, .preset = "bicubic",
             .choices = (const char *const[]){ FL_BASIC_INTERPOLATIONS, NULL },
             .help = "The filter: by default MindSpore's, where torchvision has linear. bilinear and bicubic "
                     "are other names for linear and cubic, and area acts as linear."),
    FL_FILL_PARAM(perspective_params,
                  "For the area that the image leaves bare: one value, or one for each channel."),
    FL_TARGET_PARAMS(perspective_params),
    { 0 },
};

const fl_def fl_op_random_perspective = {
    .name = "random_perspective",
    .summary = "Tilt an image at random, by moving its four corners inwards. It keeps its size.",
    .matches = "For the corners drawn, torchvision's perspective on a Pillow image: nearest exactly but for "
               "ties, the "
               "others within 1 level",
    .version = 1,
    .params = perspective_table,
    .bind = perspective_bind,
    .apply = perspective_apply,
    .random = true,
    .takes_frames = true,
};
