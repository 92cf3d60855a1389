#include "base/numbers.h"
#include "ops/geometry/change.h"
#include "ops/image/parameters.h"

typedef struct jitter_params {
    fl_ints target_size;
    fl_floats scale_range;
    int interpolation;
    bool antialias;
    fl_targets targets;
} jitter_params;

static fl_status jitter_bind(const void *params, fl_binding *binding, fl_error *err)
{
    return fl_bind_change(binding, (fl_extent){ FL_ANY_SIZE, FL_ANY_SIZE }, err);
}

static fl_status jitter_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const fl_mover *self = state;
    const jitter_params *params = self->params;
    fl_extent target = fl_size_given(params->target_size);
    double height = (double)in->type.shape[0], width = (double)in->type.shape[1];
    double scale = FL_MIN((double)target.height / height, (double)target.width / width) *
                   fl_random_between(&context->random, FL_ENDS(params->scale_range));
    fl_extent size = { FL_MAX((int64_t)(height * scale), 1), FL_MAX((int64_t)(width * scale), 1) };
    fl_change change = { .resize = &size,
                         .filter = fl_filter_chosen(params->interpolation, params->antialias) };
    return fl_apply_change(&change, &self->followers, in, out, context);
}

static const fl_param jitter_table[] = {
    FL_PARAM(INTS, jitter_params, target_size, .required = true, .min = 1, .max = FL_MAX_IMAGE_SIDE,
             .min_count = 1, .max_count = 2,
             .help =
                 "What the image just fits at a scale of 1: [height, width], or one number for a square."),
    FL_PARAM(FLOATS, jitter_params, scale_range, .is_range = true, .preset = "[0.1, 2.0]", .min = 1e-3,
             .max = 1e3, .min_count = 2, .max_count = 2, .help = "The range of the scale, drawn uniformly."),
    FL_INTERPOLATION_PARAM(jitter_params),
    FL_ANTIALIAS_PARAM(jitter_params),
    FL_TARGET_PARAMS(jitter_params),
    { 0 },
};

const fl_def fl_op_scale_jitter = {
    .name = "scale_jitter",
    .summary = "Scale an image to a random multiple of a size, keeping its proportions. With a random_crop "
               "after it, "
               "this is large-scale jitter.",
    .matches = "For the scale drawn, torchvision's ScaleJitter in size, and resize in values",
    .version = 1,
    .params = jitter_table,
    .bind = jitter_bind,
    .apply = jitter_apply,
    .random = true,
    .amends = FL_AMENDS_RESAMPLE,
    .takes_frames = true,
};
