#include "ops/checks.h"
#include "ops/image/value_range.h"
#include "ops/view/amend.h"

typedef struct type_cast_params {
    int data_type;
} type_cast_params;

static fl_status type_cast_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_dtype dtype = (fl_dtype)((const type_cast_params *)params)->data_type;
    if (dtype == FL_STRING)
        return fl_fail(err, FL_ERR_JOB, "numbers cannot be cast to string; choose a numeric `data_type`");
    fl_bind_elements(binding, dtype);
    binding->out.columns->pixels.range = fl_range_of(binding->in.columns);
    return fl_require(binding, fl_check_numbers, err);
}

static void convert(const fl_value_map *map, int channel, void *out, const void *in, fl_dtype in_type,
                    size_t count)
{
    fl_cast(out, map->dtype, in, in_type, count);
}

static fl_status type_cast_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const type_cast_params *params = state;
    fl_value_map map = { .dtype = (fl_dtype)params->data_type, .channels = 1, .convert = convert };
    if (in->type.dtype != map.dtype)
        return fl_view_map(in, &map, out, context);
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
    .bind = type_cast_bind,
    .apply = type_cast_apply,
    .converts = true,
    .amends = FL_AMENDS_TABLE,
};
