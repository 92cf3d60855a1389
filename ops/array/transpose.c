#include "ops/annotations/keeping.h"
#include "ops/array/shapes.h"
#include "ops/array/strided.h"

typedef struct transpose_params {
    fl_ints axes;
} transpose_params;

static fl_status order_of(fl_ints axes, int rank, int order[FL_MAX_RANK], fl_error *err)
{
    if (axes.count && axes.count != rank)
        return fl_fail(err, FL_ERR_DATA, "`axes` has %d values for %d dimensions; list each dimension once",
                       axes.count, rank);
    for (int i = 0; i < rank; i++)
        order[i] = rank - 1 - i;
    unsigned named;
    return fl_resolve_axes(axes, rank, order, &named, err);
}

static fl_status transpose_type(const void *state, const fl_type *in, fl_type *out, fl_error *err)
{
    fl_ints axes = ((const transpose_params *)state)->axes;
    if (in->rank == FL_ANY_RANK && axes.count == 0)
        return FL_OK;
    out->rank = in->rank == FL_ANY_RANK ? axes.count : in->rank;
    int order[FL_MAX_RANK];
    fl_status status = order_of(axes, out->rank, order, err);
    for (int i = 0; i < out->rank && status == FL_OK; i++)
        out->shape[i] = in->rank == FL_ANY_RANK ? FL_ANY_SIZE : in->shape[order[i]];
    return status;
}

/* Moving the channels moves no pixel, but putting columns before rows does. */
static fl_status transpose_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_ints axes = ((const transpose_params *)params)->axes;
    int rows = fl_row_axis(binding), first = 0;
    while (first < axes.count && (axes.values[first] + axes.count - rows) % axes.count > 1)
        first++;
    /* An image that may have its channels first gets them last by this order. */
    bool restores = axes.count == 3 && axes.values[0] == 1 && axes.values[1] == 2;
    binding->moves_pixels =
        first == axes.count || (!restores && (axes.values[first] + axes.count) % axes.count != rows);
    return FL_OK;
}

static fl_status transpose_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    int order[FL_MAX_RANK] = { 0 };
    fl_status status =
        order_of(((const transpose_params *)state)->axes, in->type.rank, order, &context->error);
    if (status != FL_OK)
        return status;
    fl_strided original = fl_strided_of(in), from = original;
    for (int i = 0; i < from.rank; i++)
        from.strides[i] = original.strides[order[i]];
    fl_strided_copy(fl_strided_of(out), from);
    return FL_OK;
}

const fl_def fl_op_transpose = {
    .name = "transpose",
    .summary = "Reorder the dimensions. For images, hwc2chw is faster.",
    .matches = "np.transpose, exactly",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_AXES(transpose_params, axes,
                          .help = "Every dimension, in its new order; by default reversed."),
            { 0 },
        },
    .bind = transpose_bind,
    .type_rule = transpose_type,
    .apply = transpose_apply,
    .general = true,
};
