#include "ops/array/shapes.h"
#include "ops/array/strided.h"

typedef struct broadcast_to_params {
    fl_ints shape;
} broadcast_to_params;

static fl_status broadcast_to_type(const void *state, const fl_type *in, fl_type *out, fl_error *err)
{
    fl_ints shape = ((const broadcast_to_params *)state)->shape;
    bool fits = in->rank <= shape.count;
    out->rank = shape.count;
    for (int i = 0; i < shape.count; i++) {
        int axis = i + in->rank - shape.count;
        int64_t size = axis >= 0 && fits ? in->shape[axis] : 1;
        out->shape[i] = shape.values[i];
        fits &= size == 1 || size == FL_ANY_SIZE || size == shape.values[i];
    }
    if (!fits)
        return fl_fail(
            err, FL_ERR_DATA,
            "%s cannot be broadcast to %s; counted from the end, each size must be 1 or that in `shape`",
            fl_type_text(in).text, fl_type_text(out).text);
    return FL_OK;
}

static fl_status broadcast_to_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                    fl_context *context)
{
    fl_strided original = fl_strided_of(in),
               from = { .data = original.data, .item_size = original.item_size };
    for (int i = 0; i < original.rank; i++)
        from.strides[i + out->type.rank - original.rank] = original.shape[i] == 1 ? 0 : original.strides[i];
    fl_strided_copy(fl_strided_of(out), from);
    return FL_OK;
}

const fl_def fl_op_broadcast_to = {
    .name = "broadcast_to",
    .summary = "Repeat an array along new leading dimensions, and along those of size 1.",
    .matches = "np.broadcast_to, exactly",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_SHAPE(broadcast_to_params, shape, .required = true, .help = "The sizes of the result."),
            { 0 },
        },
    .type_rule = broadcast_to_type,
    .apply = broadcast_to_apply,
    .general = true,
};
