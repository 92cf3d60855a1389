#include "ops/checks.h"
#include "ops/image/parameters.h"
#include "ops/view/amend.h"

typedef struct resize_params {
    fl_ints size;
    int interpolation;
    bool antialias;
} resize_params;

/* In float32 and in this order, as MindSpore does it: exact arithmetic would sometimes give one more. */
static int64_t longer_side(int64_t longer, int64_t shorter, int64_t size)
{
    return (int64_t)((float)longer / (float)shorter * (float)size);
}

static fl_extent resized(const resize_params *params, fl_extent from)
{
    if (params->size.count == 2)
        return fl_size_given(params->size);
    if (from.height < 1 || from.width < 1)
        return (fl_extent){ FL_ANY_SIZE, FL_ANY_SIZE };
    int64_t size = params->size.values[0];
    return from.height < from.width ? (fl_extent){ size, longer_side(from.width, from.height, size) }
                                    : (fl_extent){ longer_side(from.height, from.width, size), size };
}

static fl_status resize_bind(const void *params, fl_binding *binding, fl_error *err)
{
    return fl_bind_image(binding, resized(params, fl_bound_extent(binding)), err);
}

static fl_status resize_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const resize_params *params = state;
    fl_status status = fl_check_image(&in->type, &context->error);
    if (status != FL_OK)
        return status;
    return fl_view_resample(in, resized(params, fl_extent_of(&in->type)),
                            fl_filter_chosen(params->interpolation, params->antialias), out, context);
}

static const fl_param resize_table[] = {
    FL_SIZE_PARAM(resize_params,
                  "[height, width], or one number for the shorter side, keeping the proportions."),
    FL_INTERPOLATION_PARAM(resize_params),
    FL_ANTIALIAS_PARAM(resize_params),
    { 0 },
};

const fl_def fl_op_resize = {
    .role = FL_ROLE_OP,
    .name = "resize",
    .summary = "Scale an image.",
    .version = 1,
    .params_size = sizeof(resize_params),
    .params = resize_table,
    .bind = resize_bind,
    .apply = resize_apply,
    .amends = FL_AMENDS_RESAMPLE,
};
