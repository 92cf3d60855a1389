#include "ops/checks.h"
#include "ops/image/border.h"
#include "ops/image/parameters.h"
#include "ops/view/amend.h"

typedef struct center_crop_params {
    fl_ints size;
} center_crop_params;

static fl_status center_crop_bind(const void *params, fl_binding *binding, fl_error *err)
{
    return fl_bind_image(binding, fl_size_given(((const center_crop_params *)params)->size), err);
}

/* Rounded down when negative too, which puts an odd pixel of padding at the top or left. */
static int64_t half_of(int64_t spare)
{
    return (spare - (spare < 0)) / 2;
}

static fl_status center_crop_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                   fl_context *context)
{
    fl_status status = fl_check_image(&in->type, &context->error);
    if (status != FL_OK)
        return status;
    fl_extent image = fl_extent_of(&in->type),
              size = fl_size_given(((const center_crop_params *)state)->size);
    fl_box box = { half_of(image.height - size.height), half_of(image.width - size.width), size.height,
                   size.width };
    return fl_crop_with_border(in, box, &(fl_border){ FL_BORDER_CONSTANT }, out, context);
}

static const fl_param center_crop_table[] = {
    FL_SIZE_PARAM(center_crop_params, "[height, width], or one number for a square."),
    { 0 },
};

const fl_def fl_op_center_crop = {
    .role = FL_ROLE_OP,
    .name = "center_crop",
    .summary = "Keep the middle of an image. A smaller image is padded with zeros.",
    .version = 1,
    .params_size = sizeof(center_crop_params),
    .params = center_crop_table,
    .bind = center_crop_bind,
    .apply = center_crop_apply,
    .amends = FL_AMENDS_CROP,
};
