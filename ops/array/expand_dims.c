#include "ops/array/shapes.h"

typedef struct expand_dims_params {
    fl_ints axis;
} expand_dims_params;

static fl_status expand_dims_type(const void *state, const fl_type *in, fl_type *out, fl_error *err)
{
    fl_ints axes = ((const expand_dims_params *)state)->axis;
    if (in->rank == FL_ANY_RANK)
        return FL_OK;
    int resolved[FL_MAX_RANK];
    unsigned added = 0;
    fl_status status = fl_set_rank(out, in->rank + axes.count, err);
    if (status == FL_OK)
        status = fl_resolve_axes(axes, out->rank, resolved, &added, err);
    for (int i = 0, next = 0; i < out->rank && status == FL_OK; i++)
        out->shape[i] = added >> i & 1 ? 1 : in->shape[next++];
    return status;
}

const fl_def fl_op_expand_dims = {
    .name = "expand_dims",
    .summary = "Add dimensions of size 1.",
    .matches = "np.expand_dims, exactly",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_AXES(expand_dims_params, axis, .required = true,
                          .help = "Where they stand in the result. Negative axes count from the end."),
            { 0 },
        },
    .type_rule = expand_dims_type,
    .general = true,
};
