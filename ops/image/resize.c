#include "base/numbers.h"
#include "ops/geometry/change.h"
#include "ops/image/parameters.h"

typedef struct resize_params {
    fl_ints size;
    int interpolation;
    bool antialias;
    fl_targets targets;
    int64_t pillow;
} resize_params;

static fl_extent size_for(const resize_params *params, fl_extent from)
{
    fl_extent size = fl_size_resized(params->size, from);
    int64_t shorter = FL_MIN(from.height, from.width), wanted = params->size.values[0];
    if (!params->pillow || params->size.count == 2 || shorter < 1)
        return size;
    return (fl_extent){ wanted * from.height / shorter, wanted * from.width / shorter };
}

/* Each pass rounds, so their order shows. */
static bool starts_vertically(const resize_params *params, fl_extent from, fl_extent to)
{
    return params->pillow >= 13 && from.height - to.height > FL_MAX(2 * (from.width - to.width), 0);
}

static fl_status resize_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const resize_params *params = state;
    if (params->pillow && !params->antialias)
        return fl_fail(err, FL_ERR_JOB,
                       "Pillow always antialiases; set `antialias: true`, or leave out `pillow`");
    return fl_bind_change(binding, &params->targets, size_for(params, fl_bound_extent(binding)), err);
}

static fl_status resize_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const resize_params *params = state;
    fl_extent from = fl_extent_of(&in->type), size = size_for(params, from);
    fl_change change = { .resize = &size,
                         .filter = fl_filter_chosen(params->interpolation, params->antialias) };
    change.filter.is_exact = params->pillow > 0;
    change.starts_vertically = starts_vertically(params, from, size);
    return fl_apply_change(&change, &params->targets, in, out, context);
}

static const fl_param resize_table[] = {
    FL_SIZE_PARAM(resize_params,
                  "[height, width], or one number for the shorter side, keeping the proportions."),
    FL_INTERPOLATION_PARAM(resize_params),
    FL_ANTIALIAS_PARAM(resize_params),
    FL_TARGET_PARAMS(resize_params),
    FL_PARAM(INT, resize_params, pillow, .min = 1, .max = 100, .is_addition = true,
             .help = "A release of Pillow, such as 13. The result is then exactly torchvision's with that "
                     "release, in size and values, and takes longer."),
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
