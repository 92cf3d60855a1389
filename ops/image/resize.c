#include "ops/geometry/change.h"
#include "ops/image/parameters.h"

typedef struct resize_params {
    fl_ints size;
    int interpolation;
    bool antialias;
    fl_targets targets;
} resize_params;

static fl_status resize_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const resize_params *params = state;
    return fl_bind_change(binding, &params->targets, fl_size_resized(params->size, fl_bound_extent(binding)),
                          err);
}

static fl_status resize_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const resize_params *params = state;
    fl_extent size = fl_size_resized(params->size, fl_extent_of(&in->type));
    fl_change change = { .resize = &size,
                         .filter = fl_filter_chosen(params->interpolation, params->antialias) };
    return fl_apply_change(&change, &params->targets, in, out, context);
}

static const fl_param resize_table[] = {
    FL_SIZE_PARAM(resize_params,
                  "[height, width], or one number for the shorter side, keeping the proportions."),
    FL_INTERPOLATION_PARAM(resize_params),
    FL_ANTIALIAS_PARAM(resize_params),
    FL_TARGET_PARAMS(resize_params),
    { 0 },
};

const fl_def fl_op_resize = {
    .name = "resize",
    .summary = "Scale an image.",
    .matches = "cv2.resize, or with antialias Pillow's Image.resize, within 1 level",
    .version = 1,
    .params = resize_table,
    .bind = resize_bind,
    .apply = resize_apply,
    .amends = FL_AMENDS_RESAMPLE,
};
