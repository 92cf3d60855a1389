/* MindSpore's op of this name draws the filter, and torchvision's draws the size. This one does either. */
#include <inttypes.h>

#include "ops/geometry/change.h"
#include "ops/image/parameters.h"

typedef struct random_resize_params {
    fl_ints size;
    int64_t min_size, max_size;
    int interpolation;
    bool antialias;
    fl_targets targets;
} random_resize_params;

static fl_status random_resize_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const random_resize_params *params = state;
    if (params->size.count ? params->min_size || params->max_size : !params->min_size || !params->max_size)
        return fl_fail(err, FL_ERR_JOB,
                       "give either `min_size` and `max_size`, for a random size, or `size`, for a random "
                       "filter");
    if (params->min_size > params->max_size)
        return fl_fail(err, FL_ERR_JOB, "`min_size` is %" PRId64 " and `max_size` is %" PRId64 "; swap them",
                       params->min_size, params->max_size);
    if (params->size.count && fl_filter_chosen(params->interpolation, false).interpolation != FL_LINEAR)
        return fl_fail(err, FL_ERR_JOB,
                       "with `size` the filter is drawn at random; remove `interpolation`, or use resize");
    fl_extent size = params->size.count ? fl_size_resized(params->size, fl_bound_extent(binding))
                                        : (fl_extent){ FL_ANY_SIZE, FL_ANY_SIZE };
    return fl_bind_change(binding, size, err);
}

static fl_status random_resize_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                     fl_context *context)
{
    const fl_mover *self = state;
    const random_resize_params *params = self->params;
    fl_filter filter = fl_filter_chosen(params->interpolation, params->antialias);
    int64_t shorter = params->min_size;
    if (params->size.count)
        filter.interpolation = (fl_interpolation)fl_random_below(&context->random, FL_AREA + 1);
    else
        shorter = fl_random_inclusive(&context->random, shorter, params->max_size);
    fl_extent size = fl_size_resized(params->size.count ? params->size : (fl_ints){ 1, &shorter },
                                     fl_extent_of(&in->type));
    return fl_apply_change(&(fl_change){ .resize = &size, .filter = filter }, &self->followers, in, out,
                           context);
}

static const fl_param random_resize_table[] = {
    FL_PARAM(INTS, random_resize_params, size, .min = 1, .max = FL_MAX_IMAGE_SIDE, .min_count = 1,
             .max_count = 2,
             .help = "As for resize. The filter is then drawn from nearest, linear, cubic and area, as in "
                     "MindSpore."),
    FL_PARAM(INT, random_resize_params, min_size, .min = 1, .max = FL_MAX_IMAGE_SIDE,
             .help = "Instead of `size`: the least length of the shorter side, which is drawn uniformly, as "
                     "in torchvision."),
    FL_PARAM(INT, random_resize_params, max_size, .min = 1, .max = FL_MAX_IMAGE_SIDE,
             .help = "The greatest length of the shorter side, inclusive."),
    FL_INTERPOLATION_PARAM(random_resize_params),
    FL_ANTIALIAS_PARAM(random_resize_params),
    FL_TARGET_PARAMS(random_resize_params),
    { 0 },
};

const fl_def fl_op_random_resize = {
    .name = "random_resize",
    .summary =
        "Scale an image to a random size, keeping its proportions, or to one size with a random filter.",
    .version = 1,
    .params = random_resize_table,
    .bind = random_resize_bind,
    .apply = random_resize_apply,
    .random = true,
    .amends = FL_AMENDS_RESAMPLE,
    .takes_frames = true,
};
