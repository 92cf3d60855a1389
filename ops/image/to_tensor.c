#include "core/numbers.h"
#include "ops/checks.h"
#include "ops/view/amend.h"

typedef struct to_tensor_params {
    int output_type;
} to_tensor_params;

static fl_status to_tensor_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_dtype dtype = (fl_dtype)((const to_tensor_params *)params)->output_type;
    if (!fl_dtype_is_float(dtype))
        return fl_fail(err, FL_ERR_JOB,
                       "`output_type` is %s, which cannot hold values between 0 and 1; choose a float type, "
                       "or use hwc2chw and type_cast",
                       fl_dtype_name(dtype));
    const fl_type *type = &binding->in.columns[0].type;
    binding->out.columns[0].type = fl_type_channels_first(type);
    fl_bind_elements(binding, dtype);
    fl_status status = fl_column_rescaled(binding->out.columns, fl_uniform_units(UINT8_MAX, 0),
                                          &binding->environment->arena, err);
    return status == FL_OK ? fl_at_planning(fl_check_images(type, err)) : status;
}

/* A quotient rounded to double and then to a narrower type is the same as one rounded to that type at once.
 */
static void convert(const fl_value_map *map, int channel, void *out, const void *in, fl_dtype in_type,
                    size_t count)
{
    double values[256];
    for (size_t done = 0; done < count; done += FL_COUNT_OF(values)) {
        size_t chunk = FL_MIN(count - done, FL_COUNT_OF(values));
        fl_cast(values, FL_F64, (const char *)in + done * fl_dtype_size(in_type), in_type, chunk);
        for (size_t i = 0; i < chunk; i++)
            values[i] /= UINT8_MAX;
        fl_cast((char *)out + done * fl_dtype_size(map->dtype), map->dtype, values, FL_F64, chunk);
    }
}

static fl_status to_tensor_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const to_tensor_params *params = state;
    fl_value_map map = { .dtype = (fl_dtype)params->output_type, .channels = 1, .convert = convert };
    fl_tensor planes = { 0 };
    fl_status status = fl_check_images(&in->type, &context->error);
    if (status == FL_OK)
        status = fl_view_channels_first(in, &planes, context);
    return status == FL_OK ? fl_view_map(&planes, &map, out, context) : status;
}

static const fl_param to_tensor_table[] = {
    FL_PARAM(CHOICE, to_tensor_params, output_type, .preset = "float32", .choices = fl_dtype_names,
             .help = "The type of the result: one of the float types."),
    { 0 },
};

const fl_def fl_op_to_tensor = {
    .role = FL_ROLE_OP,
    .name = "to_tensor",
    .summary = "Divide by 255 and turn [H, W, C] into [C, H, W]. A normalize after it needs is_hwc: false.",
    .matches = "NumPy's division and transpose, exactly",
    .version = 1,
    .params_size = sizeof(to_tensor_params),
    .params = to_tensor_table,
    .bind = to_tensor_bind,
    .apply = to_tensor_apply,
    .amends = FL_AMENDS_TABLE | FL_AMENDS_LAYOUT,
};
