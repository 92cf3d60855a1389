#include "ops/geometry/change.h"

typedef struct pad_params {
    fl_ints padding, fill_value;
    int padding_mode;
    fl_targets targets;
} pad_params;

static fl_extent padded(fl_extent image, fl_padding margins)
{
    return (fl_extent){
        image.height == FL_ANY_SIZE ? FL_ANY_SIZE : margins.top + image.height + margins.bottom,
        image.width == FL_ANY_SIZE ? FL_ANY_SIZE : margins.left + image.width + margins.right,
    };
}

static fl_status pad_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const pad_params *params = state;
    fl_status status = fl_check_padding(params->padding, err);
    if (status == FL_OK)
        status =
            fl_bind_change(binding, padded(fl_bound_extent(binding), fl_padding_given(params->padding)), err);
    binding->amends = params->padding_mode == FL_BORDER_CONSTANT ? FL_AMENDS_BORDER : 0;
    return status == FL_OK ? fl_bind_fill(binding, params->fill_value, err) : status;
}

static fl_status pad_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const fl_mover *self = state;
    const pad_params *params = self->params;
    fl_padding margins = fl_padding_given(params->padding);
    fl_extent size = padded(fl_extent_of(&in->type), margins);
    fl_change change = { .crop = &(fl_box){ -margins.top, -margins.left, size.height, size.width },
                         .border = { (fl_border_mode)params->padding_mode, params->fill_value } };
    return fl_apply_change(&change, &self->followers, in, out, context);
}

static const fl_param pad_table[] = {
    FL_PADDING_PARAM(pad_params, true),
    FL_BORDER_PARAMS(pad_params),
    FL_TARGET_PARAMS(pad_params),
    { 0 },
};

const fl_def fl_op_pad = {
    .name = "pad",
    .summary = "Add a border to an image.",
    .matches = "numpy.pad, exactly",
    .version = 1,
    .params = pad_table,
    .bind = pad_bind,
    .apply = pad_apply,
    .takes_frames = true,
};
