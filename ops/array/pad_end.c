#include "base/numbers.h"
#include "ops/array/constants.h"
#include "ops/array/shapes.h"
#include "ops/array/strided.h"

typedef struct pad_end_params {
    fl_ints pad_shape;
    const char *pad_value;
} pad_end_params;

typedef struct pad_end {
    fl_ints shape;
    fl_constants value;
} pad_end;

static fl_status pad_end_type(const void *state, const fl_type *in, fl_type *out, fl_error *err)
{
    const pad_end *self = state;
    if (in->rank != FL_ANY_RANK && in->rank != self->shape.count)
        return fl_fail(err, FL_ERR_DATA,
                       "`pad_shape` has %d sizes for %s; give one for each dimension, with -1 to keep it",
                       self->shape.count, fl_type_text(in).text);
    out->rank = self->shape.count;
    for (int i = 0; i < out->rank; i++)
        if (self->shape.values[i] != FL_ANY_SIZE || in->rank == FL_ANY_RANK)
            out->shape[i] = self->shape.values[i];
    return fl_constants_admit(&self->value, out, err);
}

static fl_status pad_end_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const pad_end_params *p = params;
    fl_arena *arena = &binding->environment->arena;
    pad_end *self = binding->own;
    self->shape = p->pad_shape;
    return fl_constants_parse_one("pad_value", p->pad_value, arena, &self->value, err);
}

static fl_status pad_end_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    char *item;
    fl_status status = fl_constants_store(&((const pad_end *)state)->value, &out->type, &item, context);
    if (status != FL_OK)
        return status;
    fl_strided kept = fl_strided_of(out);
    for (int axis = 0; axis < kept.rank; axis++) {
        int64_t length = FL_MIN(in->type.shape[axis], kept.shape[axis]);
        fl_strided_fill(fl_strided_part(kept, axis, length, kept.shape[axis] - length), item);
        kept.shape[axis] = length;
    }
    fl_strided_copy(kept, fl_strided_of(in));
    return FL_OK;
}

const fl_def fl_op_pad_end = {
    .name = "pad_end",
    .summary = "Pad each dimension at its end to a given size, or cut it to that size.",
    .matches = "NumPy's slicing and np.pad, exactly; strings widen to hold the value",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_SHAPE(pad_end_params, pad_shape, .required = true, .min = -1,
                           .help = "The size of each dimension, or -1 to keep it."),
            FL_PARAM(TEXT, pad_end_params, pad_value,
                     .help = "A number, or text for strings; by default 0 or empty."),
            { 0 },
        },
    .state_size = sizeof(pad_end),
    .bind = pad_end_bind,
    .type_rule = pad_end_type,
    .apply = pad_end_apply,
    .general = true,
};
