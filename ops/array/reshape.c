#include "ops/array/shapes.h"

typedef struct reshape_params {
    fl_ints shape;
} reshape_params;

static fl_status reshape_type(const void *state, const fl_type *in, fl_type *out, fl_error *err)
{
    return fl_reshape_type(out, ((const reshape_params *)state)->shape, err);
}

const fl_def fl_op_reshape = {
    .name = "reshape",
    .summary = "Give the same elements another shape.",
    .matches = "np.reshape, exactly",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_SHAPE(reshape_params, shape, .required = true, .min = -1,
                           .help = "The new sizes. One may be -1, for what is left. [] gives a scalar."),
            { 0 },
        },
    .type_rule = reshape_type,
    .general = true,
};
