#include "ops/geometry/change.h"

typedef struct zoom_params {
    fl_ints fill_value;
    fl_floats side_range;
    double prob;
    fl_targets targets;
} zoom_params;

static fl_status zoom_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_status status = fl_bind_change(binding, (fl_extent){ FL_ANY_SIZE, FL_ANY_SIZE }, err);
    return status == FL_OK ? fl_bind_fill(binding, ((const zoom_params *)params)->fill_value, err) : status;
}

static fl_status zoom_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const fl_mover *self = state;
    const zoom_params *params = self->params;
    fl_random *random = &context->random;
    fl_extent image = fl_extent_of(&in->type);
    double scale =
        fl_random_unit(random) < params->prob ? fl_random_between(random, FL_ENDS(params->side_range)) : 1;
    fl_box canvas = { 0, 0, (int64_t)((double)image.height * scale), (int64_t)((double)image.width * scale) };
    canvas.top = -fl_random_below(random, canvas.height - image.height);
    canvas.left = -fl_random_below(random, canvas.width - image.width);
    return fl_apply_change(&(fl_change){ .crop = &canvas, .border.fill = params->fill_value },
                           &self->followers, in, out, context);
}

static const fl_param zoom_table[] = {
    FL_FILL_PARAM(zoom_params, "The colour of the canvas: one value, or one for each channel."),
    FL_PARAM(FLOATS, zoom_params, side_range, .is_range = true, .preset = "[1.0, 4.0]", .min = 1, .max = 1e3,
             .min_count = 2, .max_count = 2,
             .help = "The range of the canvas's sides over the image's, drawn uniformly."),
    FL_PARAM(FLOAT, zoom_params, prob, .preset = "0.5", .min = 0, .max = 1,
             .help = "The chance that it is done."),
    FL_TARGET_PARAMS(zoom_params),
    { 0 },
};

const fl_def fl_op_random_zoom_out = {
    .name = "random_zoom_out",
    .summary = "Put an image at a random place on a larger canvas, as SSD does to make its objects smaller.",
    .matches = "torchvision's RandomZoomOut, in distribution",
    .version = 1,
    .params = zoom_table,
    .bind = zoom_bind,
    .apply = zoom_apply,
    .random = true,
    .amends = FL_AMENDS_BORDER,
    .takes_frames = true,
};
