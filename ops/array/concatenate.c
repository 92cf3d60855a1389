#include "base/numbers.h"
#include "ops/array/constants.h"
#include "ops/array/shapes.h"
#include "ops/array/strided.h"

typedef struct concatenate_params {
    int64_t axis;
    fl_texts prepend, append;
} concatenate_params;

typedef struct concatenate {
    int64_t axis;
    int inputs;
    fl_constants prepend, append;
} concatenate;

/* As np.result_type, for numbers. With float16, bfloat16 gives float32. */
static fl_dtype promoted(fl_dtype a, fl_dtype b)
{
    fl_dtype low = FL_MIN(a, b), high = FL_MAX(a, b);
    size_t low_size = fl_dtype_size(low), high_size = fl_dtype_size(high);
    if (low == FL_ANY_DTYPE)
        return low;
    if (low == high || low == FL_BOOL)
        return high;
    if (fl_dtype_is_float(high)) {
        size_t needed = FL_MAX(fl_dtype_is_float(low) ? FL_MAX(low_size, 4) : 2 * low_size, high_size);
        return needed == 2 ? high : needed == 4 ? FL_F32 : FL_F64;
    }
    if (low >= FL_U8 || high < FL_U8)
        return high;
    /* Signed with unsigned: the first signed type that is wider than the unsigned one, or wider still. */
    return high == FL_U64 ? FL_F64 : FL_MAX(low, (fl_dtype)(FL_I16 + high - FL_U8));
}

static fl_status resolve_axis(const concatenate *self, int rank, int *axis, fl_error *err)
{
    int resolved[FL_MAX_RANK] = { 0 };
    unsigned mask;
    fl_status status = fl_resolve_axes((fl_ints){ 1, &self->axis }, rank, resolved, &mask, err);
    *axis = resolved[0];
    return status;
}

/* Add one more column to the type so far. */
static fl_status join(const concatenate *self, fl_type *sum, const fl_type *next, fl_error *err)
{
    const fl_type before = *sum;
    sum->dtype = promoted(before.dtype, next->dtype);
    sum->item_size = FL_MAX(before.item_size, next->item_size);
    if (sum->dtype != FL_ANY_DTYPE && (before.dtype == FL_STRING) != (next->dtype == FL_STRING))
        return fl_fail(err, FL_ERR_DATA, "strings cannot be joined to numbers; choose other `columns`");
    if (before.rank == FL_ANY_RANK || next->rank == FL_ANY_RANK) {
        sum->rank = FL_ANY_RANK;
        return FL_OK;
    }
    int axis;
    fl_status status = resolve_axis(self, before.rank, &axis, err);
    bool agree = before.rank == next->rank;
    for (int i = 0; i < before.rank && agree; i++) {
        int64_t a = before.shape[i], b = next->shape[i];
        agree = i == axis || a == b || a == FL_ANY_SIZE || b == FL_ANY_SIZE;
        sum->shape[i] = i == axis ? fl_size_add(a, b) : FL_MAX(a, b);
    }
    if (status == FL_OK && !agree)
        return fl_fail(err, FL_ERR_DATA, "%s and %s must agree in all but axis %d; pad or reshape one first",
                       fl_type_text(&before).text, fl_type_text(next).text, axis);
    return status;
}

static fl_status add_constants(const concatenate *self, fl_type *sum, int *axis, fl_error *err)
{
    fl_status status = sum->rank == FL_ANY_RANK ? FL_OK : resolve_axis(self, sum->rank, axis, err);
    if (status == FL_OK && sum->rank != FL_ANY_RANK)
        sum->shape[*axis] = fl_size_add(sum->shape[*axis], self->prepend.count + self->append.count);
    if (status == FL_OK)
        status = fl_constants_admit(&self->prepend, sum, err);
    return status == FL_OK ? fl_constants_admit(&self->append, sum, err) : status;
}

static fl_status concatenate_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const concatenate_params *p = params;
    fl_arena *arena = &binding->environment->arena;
    concatenate *self = binding->own;
    *self = (concatenate){ p->axis, binding->in.count };
    binding->out.count = 1;
    fl_type *sum = &binding->out.columns->type;
    bool widths_known = sum->item_size > 0;
    fl_status status = fl_constants_parse("prepend", p->prepend, arena, &self->prepend, err);
    if (status == FL_OK)
        status = fl_constants_parse("append", p->append, arena, &self->append, err);
    for (int i = 1; i < self->inputs && status == FL_OK; i++) {
        widths_known &= binding->in.columns[i].type.item_size > 0;
        status = join(self, sum, &binding->in.columns[i].type, err);
    }
    int axis;
    if (status == FL_OK)
        status = add_constants(self, sum, &axis, err);
    if (!widths_known)
        sum->item_size = 0;
    return fl_at_planning(status);
}

/* These two write at `*done` along the axis, and move it on. */
static fl_status put_constants(const fl_constants *constants, const fl_tensor *out, int axis, int64_t *done,
                               fl_context *context)
{
    char *items;
    fl_status status = fl_constants_store(constants, &out->type, &items, context);
    fl_strided whole = fl_strided_of(out);
    for (int i = 0; i < constants->count && status == FL_OK; i++)
        fl_strided_fill(fl_strided_part(whole, axis, (*done)++, 1), items + (size_t)i * whole.item_size);
    return status;
}

static fl_status put_column(const fl_tensor *in, const fl_tensor *out, int axis, int64_t *done,
                            fl_context *context)
{
    fl_tensor part = *in;
    if (in->type.dtype != out->type.dtype) {
        fl_type type = in->type;
        type.dtype = out->type.dtype;
        fl_status status = fl_output(context, &part, &type);
        if (status != FL_OK)
            return status;
        fl_cast(part.data, type.dtype, in->data, in->type.dtype, fl_type_elements(&type));
    }
    fl_strided_copy(fl_strided_part(fl_strided_of(out), axis, *done, in->type.shape[axis]),
                    fl_strided_of(&part));
    *done += in->type.shape[axis];
    return FL_OK;
}

static fl_status concatenate_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                   fl_context *context)
{
    const concatenate *self = state;
    fl_type sum = in->type;
    fl_status status = FL_OK;
    for (int i = 1; i < self->inputs && status == FL_OK; i++)
        status = join(self, &sum, &in[i].type, &context->error);
    int axis = 0;
    int64_t done = 0;
    if (status == FL_OK)
        status = add_constants(self, &sum, &axis, &context->error);
    if (status == FL_OK)
        status = fl_check_growth(&in->type, &sum, &context->error);
    if (status == FL_OK)
        status = fl_output(context, out, &sum);
    if (status == FL_OK)
        status = put_constants(&self->prepend, out, axis, &done, context);
    for (int i = 0; i < self->inputs && status == FL_OK; i++)
        status = put_column(&in[i], out, axis, &done, context);
    return status == FL_OK ? put_constants(&self->append, out, axis, &done, context) : status;
}

const fl_def fl_op_concatenate = {
    .name = "concatenate",
    .summary =
        "Join columns along an axis, and put values before and after them. Several columns become one, "
        "which has the name of the first and comes first in the row.",
    .matches = "np.concatenate, exactly, its promotion of types included",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, concatenate_params, axis, .preset = "0", .min = -FL_MAX_RANK,
                     .max = FL_MAX_RANK - 1, .help = "The dimension that grows."),
            FL_PARAM(TEXTS, concatenate_params, prepend,
                     .help =
                         "Numbers, or texts for strings, to put first. Each fills one position of the axis."),
            FL_PARAM(TEXTS, concatenate_params, append, .help = "The same, to put last."),
            { 0 },
        },
    .state_size = sizeof(concatenate),
    .bind = concatenate_bind,
    .apply = concatenate_apply,
    .joins_columns = true,
    .inputs = FL_SOME_COLUMNS,
    .general = true,
};
