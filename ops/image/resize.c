#include "base/numbers.h"
#include "ops/geometry/change.h"
#include "ops/image/parameters.h"

typedef struct resize_params {
    fl_ints size;
    int interpolation;
    bool antialias;
    fl_targets targets;
    int64_t pillow, max_size;
} resize_params;

static fl_extent size_asked(const resize_params *params, fl_extent from)
{
    fl_extent size = fl_size_resized(params->size, from);
    int64_t shorter = FL_MIN(from.height, from.width), wanted = params->size.values[0];
    if (!(params->pillow || params->max_size) || params->size.count == 2 || shorter < 1)
        return size;
    return (fl_extent){ wanted * from.height / shorter, wanted * from.width / shorter };
}

/* The longer side becomes `max_size`, and the shorter is rounded down, as in torchvision. */
static fl_extent size_for(const resize_params *params, fl_extent from)
{
    if (params->max_size && (from.height < 1 || from.width < 1))
        return (fl_extent){ FL_ANY_SIZE, FL_ANY_SIZE };
    fl_extent size = params->size.count ? size_asked(params, from) : from;
    int64_t most = params->max_size, longer = FL_MAX(size.height, size.width);
    if (!most || (params->size.count && longer <= most))
        return size;
    return (fl_extent){ FL_MAX(most * size.height / longer, 1), FL_MAX(most * size.width / longer, 1) };
}

/* Each pass rounds, so their order shows. */
static bool starts_vertically(const resize_params *params, fl_extent from, fl_extent to)
{
    return params->pillow >= 13 && from.height - to.height > FL_MAX(2 * (from.width - to.width), 0);
}

static fl_status resize_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const resize_params *params = state;
    if (params->size.count == 0 && !params->max_size)
        return fl_fail(err, FL_ERR_JOB, "a resize needs 'size', or 'max_size' for the longer side");
    if (params->size.count == 2 && params->max_size)
        return fl_fail(err, FL_ERR_JOB,
                       "`size` fixes both sides, so remove `max_size`; letterbox fits an image into a size");
    if (params->pillow && !params->antialias)
        return fl_fail(err, FL_ERR_JOB,
                       "Pillow always antialiases; set `antialias: true`, or leave out `pillow`");
    if (binding->in.columns->annotation.kind == FL_MASK)
        fl_hash_text(&binding->environment->refusals, "mask");
    return fl_bind_change(binding, size_for(params, fl_bound_extent(binding)), err);
}

static fl_status resize_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const fl_mover *self = state;
    const resize_params *params = self->params;
    fl_extent from = fl_extent_of(&in->type), size = size_for(params, from);
    fl_change change = { .resize = &size,
                         .filter = fl_filter_chosen(params->interpolation, params->antialias) };
    /* Blending would make ids that no class has. */
    if (self->is_mask && !fl_dtype_is_float(in->type.dtype) && !fl_node_states(self->node, "interpolation"))
        change.filter = (fl_filter){ FL_NEAREST, .antialias = true };
    change.filter.is_exact = params->pillow > 0;
    change.starts_vertically = starts_vertically(params, from, size);
    return fl_apply_change(&change, &self->followers, in, out, context);
}

static const fl_param resize_table[] = {
    FL_PARAM(INTS, resize_params, size, .min = 1, .max = FL_MAX_IMAGE_SIDE, .min_count = 1, .max_count = 2,
             .help = "[height, width], or one number for the shorter side, keeping the proportions."),
    FL_INTERPOLATION_PARAM(resize_params),
    FL_ANTIALIAS_PARAM(resize_params),
    FL_TARGET_PARAMS(resize_params),
    FL_PARAM(INT, resize_params, pillow, .min = 1, .max = 100, .is_addition = true,
             .help = "A release of Pillow, such as 13. The result is then exactly torchvision's with that "
                     "release, in size and values, and takes longer."),
    FL_PARAM(INT, resize_params, max_size, .min = 1, .max = FL_MAX_IMAGE_SIDE, .is_addition = true,
             .help =
                 "Without `size`, the length of the longer side. With one number for `size`, the most that "
                 "the longer side may get. Sizes are rounded as in torchvision."),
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
    .takes_frames = true,
};
