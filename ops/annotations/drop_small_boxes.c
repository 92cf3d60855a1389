#include "ops/geometry/change.h"

typedef struct drop_params {
    double min_size, min_area;
    fl_targets targets;
} drop_params;

static fl_status drop_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_status status = fl_bind_change(binding, fl_bound_extent(binding), err);
    return status == FL_OK ? fl_require_boxes(binding, &((const fl_mover *)binding->state)->followers, err)
                           : status;
}

static fl_status drop_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const fl_mover *self = state;
    const drop_params *params = self->params;
    fl_change change = { .keeping = { .min_size = params->min_size, .min_area = params->min_area } };
    return fl_apply_change(&change, &self->followers, in, out, context);
}

static const fl_param drop_table[] = {
    FL_PARAM(FLOAT, drop_params, min_size, .preset = "1", .min = 0, .max = FL_MAX_IMAGE_SIDE,
             .help = "The least width and height of a box that stays, in pixels."),
    FL_PARAM(FLOAT, drop_params, min_area, .preset = "1", .min = 0, .max = FL_MAX_IMAGE_PIXELS,
             .help = "Its least area, in pixels."),
    FL_TARGET_PARAMS(drop_params),
    { 0 },
};

const fl_def fl_op_drop_small_boxes = {
    .name = "drop_small_boxes",
    .summary = "Drop an image's boxes that are too small, with their labels, instance masks and keypoints.",
    .matches = "torchvision's ClampBoundingBoxes and then SanitizeBoundingBoxes, exactly",
    .version = 1,
    .params = drop_table,
    .bind = drop_bind,
    .apply = drop_apply,
    .amends = FL_AMENDS_FLIP, /* It leaves the image pending, in whatever view could still take a flip. */
};
