#include <inttypes.h>

#include "ops/geometry/change.h"
#include "ops/image/parameters.h"

typedef struct crop_params {
    fl_ints coordinates, size;
    fl_targets targets;
} crop_params;

static fl_box box_of(const crop_params *params)
{
    fl_extent size = fl_size_given(params->size);
    return (fl_box){ params->coordinates.values[0], params->coordinates.values[1], size.height, size.width };
}

static fl_status check_fit(fl_box box, const fl_type *image, fl_error *err)
{
    int64_t bottom = box.top + box.height, right = box.left + box.width;
    if (image->rank >= 2 && ((image->shape[0] != FL_ANY_SIZE && bottom > image->shape[0]) ||
                             (image->shape[1] != FL_ANY_SIZE && right > image->shape[1])))
        return fl_fail(err, FL_ERR_DATA,
                       "the crop needs a height of %" PRId64 " and a width of %" PRId64
                       ", but the image is %s; resize it first, or change `coordinates` or `size`",
                       bottom, right, fl_type_text(image).text);
    return FL_OK;
}

static fl_status crop_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const crop_params *params = state;
    fl_box box = box_of(params);
    fl_status status = fl_bind_change(binding, (fl_extent){ box.height, box.width }, err);
    return status == FL_OK ? fl_at_planning(check_fit(box, &binding->in.columns[0].type, err)) : status;
}

static fl_status crop_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const fl_mover *self = state;
    const crop_params *params = self->params;
    fl_box box = box_of(params);
    fl_status status = check_fit(box, &in->type, &context->error);
    return status == FL_OK ? fl_apply_change(&(fl_change){ .crop = &box }, &self->followers, in, out, context)
                           : status;
}

static const fl_param crop_table[] = {
    FL_PARAM(INTS, crop_params, coordinates, .required = true, .min = 0, .max = FL_MAX_IMAGE_SIDE,
             .min_count = 2, .max_count = 2, .help = "[y, x] of the top left corner."),
    FL_SIZE_PARAM(crop_params, "[height, width], or one number for a square."),
    FL_TARGET_PARAMS(crop_params),
    { 0 },
};

const fl_def fl_op_crop = {
    .name = "crop",
    .summary = "Keep a given rectangle of an image.",
    .matches = "NumPy's slicing, exactly",
    .version = 1,
    .params = crop_table,
    .bind = crop_bind,
    .apply = crop_apply,
    .amends = FL_AMENDS_CROP,
    .takes_frames = true,
};
