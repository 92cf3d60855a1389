#include "ops/geometry/change.h"
#include "ops/image/parameters.h"

typedef struct center_crop_params {
    fl_ints size;
    fl_targets targets;
} center_crop_params;

static fl_status center_crop_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const center_crop_params *params = state;
    return fl_bind_change(binding, &params->targets, fl_size_given(params->size), err);
}

/* Rounded down when negative too, which puts an odd pixel of padding at the top or left. */
static int64_t half_of(int64_t spare)
{
    return (spare - (spare < 0)) / 2;
}

static fl_status center_crop_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                   fl_context *context)
{
    const center_crop_params *params = state;
    fl_status status = fl_check_image(&in->type, &context->error);
    if (status != FL_OK)
        return status;
    fl_extent image = fl_extent_of(&in->type), size = fl_size_given(params->size);
    fl_box box = { half_of(image.height - size.height), half_of(image.width - size.width), size.height,
                   size.width };
    return fl_apply_change(&(fl_change){ .crop = &box }, &params->targets, in, out, context);
}

static const fl_param center_crop_table[] = {
    FL_SIZE_PARAM(center_crop_params, "[height, width], or one number for a square."),
    FL_TARGET_PARAMS(center_crop_params),
    { 0 },
};

const fl_def fl_op_center_crop = {
    .role = FL_ROLE_OP,
    .name = "center_crop",
    .summary = "Keep the middle of an image. A smaller image is padded with zeros.",
    .matches = "NumPy's slicing and padding, exactly",
    .version = 1,
    .params_size = sizeof(center_crop_params),
    .params = center_crop_table,
    .bind = center_crop_bind,
    .apply = center_crop_apply,
    .amends = FL_AMENDS_CROP,
};
