#include <inttypes.h>

#include "ops/checks.h"
#include "ops/image/value_range.h"
#include "ops/view/amend.h"

typedef struct type_cast_params {
    int data_type;
} type_cast_params;

typedef struct type_cast {
    fl_dtype dtype;
    bool is_mask;
} type_cast;

static fl_status check_text(const fl_type *type, fl_error *err)
{
    if (type->dtype == FL_STRING || type->dtype == FL_ANY_DTYPE)
        return FL_OK;
    return fl_fail(err, FL_ERR_JOB, "numbers cannot be cast to string; choose a numeric `data_type`");
}

static fl_status type_cast_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_dtype dtype = (fl_dtype)((const type_cast_params *)params)->data_type;
    *(type_cast *)binding->own = (type_cast){ dtype, binding->in.columns->annotation.kind == FL_MASK };
    if (dtype == FL_STRING)
        return fl_require(binding, check_text, err);
    if (binding->in.columns->annotation.kind == FL_MASK && fl_dtype_size(dtype) <= 2)
        fl_hash_text(&binding->environment->refusals, "ids");
    fl_bind_elements(binding, dtype);
    binding->out.columns->pixels.range = fl_range_of(binding->in.columns);
    return fl_require(binding, fl_check_numbers, err);
}

static void convert(const fl_value_map *map, int channel, void *out, const void *in, fl_dtype in_type,
                    size_t count)
{
    fl_cast(out, map->dtype, in, in_type, count);
}

/* No fault of the row, so `on_error` must not drop it for this. */
static fl_status check_ids(fl_tensor *mask, fl_dtype dtype, fl_context *context)
{
    size_t count = fl_type_elements(&mask->type);
    int64_t *ids = fl_arena_alloc(&context->scratch, count * sizeof *ids);
    fl_status status = ids ? fl_view_settle(mask, context) : fl_fail_memory(&context->error);
    if (status == FL_OK)
        fl_cast(ids, FL_I64, mask->data, mask->type.dtype, count);
    for (size_t i = 0; i < count && status == FL_OK; i++) {
        if (i > 0 && ids[i] == ids[i - 1])
            continue;
        int64_t stored, restored;
        fl_cast(&stored, dtype, &ids[i], FL_I64, 1);
        fl_cast(&restored, FL_I64, &stored, dtype, 1);
        /* From 0 to 255, wrapping keeps ids apart, and is how 255 becomes -1. */
        if (restored != ids[i] && ids[i] > UINT8_MAX)
            return fl_fail(&context->error, FL_ERR_JOB,
                           "the mask has the id %" PRId64
                           ", which %s cannot hold; choose a wider `data_type`",
                           ids[i], fl_dtype_name(dtype));
    }
    return status;
}

static fl_status type_cast_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const type_cast *self = state;
    fl_value_map map = { .dtype = self->dtype, .channels = 1, .convert = convert };
    fl_tensor values = *in;
    size_t size = fl_dtype_size(in->type.dtype);
    bool may_lose_ids = self->is_mask && fl_dtype_is_integer(in->type.dtype) && size > 1 &&
                        map.dtype != FL_BOOL && fl_dtype_size(map.dtype) <= 2 && map.dtype != in->type.dtype;
    fl_status status = may_lose_ids ? check_ids(&values, map.dtype, context) : FL_OK;
    if (status != FL_OK)
        return status;
    if (in->type.dtype != map.dtype)
        return fl_view_map(&values, &map, out, context);
    *out = *in;
    return FL_OK;
}

static const fl_param type_cast_table[] = {
    FL_PARAM(CHOICE, type_cast_params, data_type, .required = true, .choices = fl_dtype_names,
             .help = "The new type. Integers wrap, and floats become integers by truncation."),
    { 0 },
};

const fl_def fl_op_type_cast = {
    .name = "type_cast",
    .summary = "Convert numbers to another type, without scaling them.",
    .matches = "NumPy's astype, exactly, for values that the new type can hold. Floats, float16 and bfloat16 "
               "included, round to nearest even.",
    .version = 2,
    .keeps_shapes = true,
    .params = type_cast_table,
    .state_size = sizeof(type_cast),
    .bind = type_cast_bind,
    .apply = type_cast_apply,
    .converts = true,
    .amends = FL_AMENDS_TABLE,
    .general = true,
};

const fl_def fl_op_to_type = {
    .name = "to_type",
    .summary = "MindSpore's other name for type_cast.",
    .matches = "type_cast, exactly",
    .version = 1,
    .keeps_shapes = true,
    .params = type_cast_table,
    .state_size = sizeof(type_cast),
    .bind = type_cast_bind,
    .apply = type_cast_apply,
    .converts = true,
    .amends = FL_AMENDS_TABLE,
};
