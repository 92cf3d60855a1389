#include "ops/checks.h"
#include "ops/view/amend.h"

static fl_status hwc2chw_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const fl_type *type = &binding->in.columns[0].type;
    fl_bind_elements(binding, type->dtype);
    return type->rank == 2 ? fl_require(binding, fl_check_images, err) : fl_bind_channels_first(binding, err);
}

static fl_status hwc2chw_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    if (in->type.rank > 2)
        return fl_view_channels_first(in, out, context);
    *out = *in;
    return FL_OK;
}

const fl_def fl_op_hwc2chw = {
    .name = "hwc2chw",
    .summary = "Turn [H, W, C] into [C, H, W], in a batch too. [H, W] is left alone.",
    .matches = "numpy.transpose, exactly",
    .version = 1,
    .bind = hwc2chw_bind,
    .apply = hwc2chw_apply,
    .converts = true,
    .amends = FL_AMENDS_LAYOUT,
};
