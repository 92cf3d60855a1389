#include "ops/array/shapes.h"

typedef struct squeeze_params {
    fl_ints axis;
} squeeze_params;

static fl_status squeeze_type(const void *state, const fl_type *in, fl_type *out, fl_error *err)
{
    fl_ints axes = ((const squeeze_params *)state)->axis;
    if (in->rank == FL_ANY_RANK)
        return FL_OK;
    int resolved[FL_MAX_RANK];
    unsigned named;
    fl_status status = fl_resolve_axes(axes, in->rank, resolved, &named, err);
    out->rank = 0;
    for (int i = 0; i < in->rank && status == FL_OK; i++) {
        int64_t size = in->shape[i];
        if (axes.count == 0 && size == FL_ANY_SIZE) {
            out->rank = FL_ANY_RANK;
            break;
        }
        if (axes.count ? !(named >> i & 1) : size != 1)
            out->shape[out->rank++] = size;
        else if (size != 1 && size != FL_ANY_SIZE)
            return fl_fail(err, FL_ERR_DATA, "axis %d of %s is not of size 1; name another, or use slice", i,
                           fl_type_text(in).text);
    }
    return status;
}

const fl_def fl_op_squeeze = {
    .name = "squeeze",
    .summary = "Remove dimensions of size 1.",
    .matches = "np.squeeze, exactly",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_AXES(squeeze_params, axis,
                          .help = "The dimensions to remove; by default all of size 1, that of a batch of "
                                  "one row included."),
            { 0 },
        },
    .type_rule = squeeze_type,
    .general = true,
};
