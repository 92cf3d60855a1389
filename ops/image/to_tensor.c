#include <math.h>

#include "base/numbers.h"
#include "ops/checks.h"
#include "ops/image/value_range.h"
#include "ops/view/amend.h"

typedef struct to_tensor_params {
    int output_type;
} to_tensor_params;

typedef struct scaling {
    fl_dtype dtype;
    bool is_in_range; /* Whatever the input's type, it is known to hold 0 to 255. */
} scaling;

/* How far resampling or added noise may take floats past black and white. */
static const double overshoot = 128;

static const char scale_advice[] = "use hwc2chw in its place, after rescale if the values need scaling";

static double white_of(fl_dtype dtype)
{
    return dtype == FL_BOOL ? 1 : dtype == FL_U16 ? UINT16_MAX : UINT8_MAX;
}

static fl_status to_tensor_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_dtype dtype = (fl_dtype)((const to_tensor_params *)params)->output_type;
    if (dtype == FL_STRING)
        return fl_fail(err, FL_ERR_JOB, "`output_type` is text; choose a float type");
    if (!fl_dtype_is_float(dtype))
        fl_warn(
            binding->environment,
            "%s: %s cannot hold values between 0 and 1, so every pixel becomes one of those two; choose a "
            "float type, or use hwc2chw and type_cast",
            fl_node_subject(binding->node).message, fl_dtype_name(dtype));
    const fl_column *in = binding->in.columns;
    fl_status status = fl_bind_channels_first(binding, err);
    if (status != FL_OK)
        return status;
    if (fl_range_of(in) == FL_RANGE_UNIT)
        return fl_fail(err, FL_ERR_JOB,
                       "the pixels are scaled already, and would be divided by 255 again; %s", scale_advice);
    scaling *self = binding->own;
    *self = (scaling){ dtype, fl_range_of(in) == FL_RANGE_BYTES };
    fl_bind_elements(binding, dtype);
    binding->out.columns->pixels.range = FL_RANGE_UNIT;
    double white = in->type.dtype == FL_U16 ? UINT16_MAX : UINT8_MAX;
    return fl_column_rescaled(binding->out.columns, fl_uniform_units(white, 0), &binding->environment->arena,
                              err);
}

/* Other types do not say what white is, so `image` is rendered, and must look like 0 to 255. */
static fl_status check_range(fl_tensor *image, fl_context *context)
{
    fl_dtype dtype = image->type.dtype;
    if (dtype == FL_U8 || dtype == FL_U16 || dtype == FL_BOOL)
        return FL_OK;
    fl_status status = fl_view_settle(image, context);
    if (status != FL_OK)
        return status;
    fl_extremes values = fl_extremes_of(image, INFINITY);
    double margin = fl_dtype_is_float(dtype) ? overshoot : 0;
    bool is_scaled = fl_dtype_is_float(dtype) && values.most > 0 && values.most < FL_BEYOND_UNIT;
    bool is_centred = values.least < 0 && -values.least > values.most / 2;
    if (!is_scaled && !is_centred && values.least >= -margin && values.most <= UINT8_MAX + margin)
        return FL_OK;
    return fl_fail(&context->error, FL_ERR_DATA,
                   "it scales %s from 0 to 255, but these values are from %g to %g; %s", fl_dtype_name(dtype),
                   values.least, values.most, scale_advice);
}

/* Rounding a quotient to double first does not change how it rounds to a narrower type. */
static void convert(const fl_value_map *map, int channel, void *out, const void *in, fl_dtype in_type,
                    size_t count)
{
    double values[256], white = *(const double *)map->state;
    for (size_t done = 0; done < count; done += FL_COUNT_OF(values)) {
        size_t chunk = FL_MIN(count - done, FL_COUNT_OF(values));
        fl_cast(values, FL_F64, (const char *)in + done * fl_dtype_size(in_type), in_type, chunk);
        for (size_t i = 0; i < chunk; i++)
            values[i] /= white;
        fl_cast((char *)out + done * fl_dtype_size(map->dtype), map->dtype, values, FL_F64, chunk);
    }
}

static fl_status to_tensor_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const scaling *self = state;
    double white = white_of(in->type.dtype);
    fl_value_map map = { .dtype = self->dtype, .channels = 1, .state = &white, .convert = convert };
    fl_tensor image = *in, planes = { 0 };
    fl_status status = self->is_in_range ? FL_OK : check_range(&image, context);
    if (status == FL_OK)
        status = fl_view_channels_first(&image, &planes, context);
    return status == FL_OK ? fl_view_map(&planes, &map, out, context) : status;
}

static const fl_param to_tensor_table[] = {
    FL_PARAM(CHOICE, to_tensor_params, output_type, .preset = "float32", .choices = fl_dtype_names,
             .help = "The type of the result. One that is no float holds only 0 and 1, and draws a warning."),
    { 0 },
};

const fl_def fl_op_to_tensor = {
    .name = "to_tensor",
    .summary = "Divide by 255, or uint16 by 65535, and turn [H, W, C] into [C, H, W]. A normalize after it "
               "needs is_hwc: false.",
    .matches = "NumPy's division and transpose, exactly",
    .version = 2,
    .params = to_tensor_table,
    .state_size = sizeof(scaling),
    .bind = to_tensor_bind,
    .apply = to_tensor_apply,
    .converts = true,
    .amends = FL_AMENDS_TABLE | FL_AMENDS_LAYOUT,
};
