#include <float.h>

#include "base/numbers.h"
#include "ops/checks.h"
#include "ops/image/value_range.h"
#include "ops/view/amend.h"

typedef struct normalize_params {
    fl_floats mean, std;
    bool is_hwc;
} normalize_params;

typedef struct normalizing {
    const normalize_params *params;
    fl_value_range meant; /* What `mean` and `std` are for. */
    fl_value_range known; /* What the input is, if its type or an earlier op tells. */
} normalizing;

/* A mean, std or pixel this large cannot be on the scale of 0 to 1. */
static const double plainly_bytes = 16;

static int channel_count(const normalize_params *params)
{
    return FL_MAX(params->mean.count, params->std.count);
}

static int channel_axis(const normalize_params *params, const fl_type *type)
{
    return type->rank - (params->is_hwc ? 1 : 3);
}

static fl_status check_input(const normalize_params *params, const fl_type *type, fl_error *err)
{
    int channels = channel_count(params), axis = channel_axis(params, type);
    if (channels == 1 || type->rank == FL_ANY_RANK || type->dtype == FL_STRING)
        return fl_check_numbers(type, err);
    if (fl_type_looks_encoded(type))
        return fl_check_images(type, err);
    if (axis >= 0 && type->shape[axis] == channels)
        return FL_OK;
    int other_axis = type->rank - (params->is_hwc ? 3 : 1);
    bool other_fits = other_axis >= 0 && type->shape[other_axis] == channels;
    if (axis >= 0 && type->shape[axis] == FL_ANY_SIZE && !(other_fits && type->rank == 3))
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA, "`mean` and `std` are for %d channels, as %s, but the input is %s; %s",
                   channels, params->is_hwc ? "[H, W, C]" : "[C, H, W]", fl_type_text(type).text,
                   fl_advice(!other_fits      ? "give one value, or one for each channel"
                             : params->is_hwc ? "set `is_hwc: false`"
                                              : "set `is_hwc: true`")
                       .message);
}

/* A mean of 0 with a std of 1 only casts, and with a std of 255 it scales bytes. */
static fl_value_range range_meant(const normalize_params *params)
{
    double mean = 0, std = 0;
    for (int i = 0; i < params->mean.count; i++)
        mean = FL_MAX(mean, params->mean.values[i]);
    for (int i = 0; i < params->std.count; i++)
        std = FL_MAX(std, params->std.values[i]);
    if (mean >= plainly_bytes || std >= plainly_bytes)
        return FL_RANGE_BYTES;
    return mean < 1 && (std < 1 || (std == 1 && mean > 0)) ? FL_RANGE_UNIT : FL_RANGE_UNKNOWN;
}

static fl_status fail_unscaled(const fl_type *type, fl_status status, fl_error *err)
{
    return fl_fail(err, status,
                   "`mean` and `std` are for pixels from 0 to 1, but these are unscaled %s; multiply `mean` "
                   "and `std` by "
                   "%d, or put to_tensor first and set `is_hwc: false`%s",
                   fl_dtype_name(type->dtype), type->dtype == FL_U16 ? UINT16_MAX : UINT8_MAX,
                   status == FL_ERR_JOB ? " (if they hold only 0 and 1, cast them to float32 first)" : "");
}

static fl_status fail_scaled(fl_status status, fl_error *err)
{
    return fl_fail(err, status,
                   "`mean` and `std` are for pixels from 0 to 255, but these are scaled to 1 already; divide "
                   "both by 255, or leave out what scales them, such as to_tensor");
}

/* Called at planning and again for each row, since only the data may tell the type. */
static fl_status check_units(const normalizing *op, const fl_type *type, fl_error *err)
{
    if (op->meant == FL_RANGE_UNIT && (type->dtype == FL_U8 || type->dtype == FL_U16))
        return fail_unscaled(type, FL_ERR_JOB, err);
    return op->meant == FL_RANGE_BYTES && op->known == FL_RANGE_UNIT ? fail_scaled(FL_ERR_JOB, err) : FL_OK;
}

/* Where neither the type nor an earlier op tells an image's range, its values do. It is rendered for that. */
static fl_status check_values(const normalizing *op, fl_tensor *image, fl_context *context)
{
    if (op->meant == FL_RANGE_UNKNOWN || op->meant == op->known || op->known == FL_RANGE_OTHER ||
        image->type.rank < 3 || image->type.dtype == FL_U8)
        return FL_OK;
    fl_status status = fl_view_settle(image, context);
    if (status != FL_OK)
        return status;
    if (op->meant == FL_RANGE_UNIT)
        return fl_is_often_above(image, plainly_bytes)
                   ? fail_unscaled(&image->type, FL_ERR_DATA, &context->error)
                   : FL_OK;
    fl_extremes values = fl_extremes_of(image, FL_BEYOND_UNIT);
    bool is_scaled = values.most < FL_BEYOND_UNIT && values.least > -FL_BEYOND_UNIT && values.has_fractions;
    return is_scaled ? fail_scaled(FL_ERR_DATA, &context->error) : FL_OK;
}

static float for_channel(fl_floats list, int channel)
{
    return (float)list.values[channel < list.count ? channel : 0];
}

static fl_status prepare(const normalize_params *params, fl_binding *binding, fl_error *err)
{
    normalizing *op = binding->own;
    *op = (normalizing){ params, range_meant(params), fl_range_of(binding->in.columns) };
    binding->out.columns->pixels.range = FL_RANGE_OTHER;
    fl_status status = check_units(op, &binding->in.columns[0].type, err);
    if (status != FL_OK)
        return status;
    fl_units undo;
    for (int i = 0; i < FL_UNITS_CHANNELS; i++) {
        undo.scale[i] = for_channel(params->std, i);
        undo.shift[i] = for_channel(params->mean, i);
    }
    return fl_column_rescaled(binding->out.columns, undo, &binding->environment->arena, err);
}

static fl_status normalize_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const normalize_params *params = state;
    if (params->mean.count != params->std.count && FL_MIN(params->mean.count, params->std.count) > 1)
        return fl_fail(err, FL_ERR_JOB,
                       "`mean` has %d values and `std` has %d; give one for each channel in both",
                       params->mean.count, params->std.count);
    for (int i = 0; i < params->std.count; i++)
        if (!((float)params->std.values[i] > 0))
            return fl_fail(err, FL_ERR_JOB, "`std` holds %g; every value must be above 0",
                           params->std.values[i]);
    fl_bind_elements(binding, FL_F32);
    fl_status status = fl_at_planning(check_input(params, &binding->in.columns[0].type, err));
    return status == FL_OK ? prepare(params, binding, err) : status;
}

static void convert(const fl_value_map *map, int channel, void *out, const void *in, fl_dtype in_type,
                    size_t count)
{
    const normalize_params *params = map->state;
    float mean = for_channel(params->mean, channel), std = for_channel(params->std, channel), *values = out;
    fl_cast(values, FL_F32, in, in_type, count);
    for (size_t i = 0; i < count; i++)
        values[i] = (values[i] - mean) / std;
}

static fl_status normalize_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const normalizing *op = state;
    const normalize_params *params = op->params;
    fl_value_map map = { FL_F32, channel_count(params), channel_axis(params, &in->type), params, convert };
    fl_tensor image = *in;
    fl_status status = check_input(params, &in->type, &context->error);
    if (status == FL_OK)
        status = check_units(op, &in->type, &context->error);
    if (status == FL_OK)
        status = check_values(op, &image, context);
    return status == FL_OK ? fl_view_map(&image, &map, out, context) : status;
}

static const fl_param normalize_table[] = {
    FL_PARAM(FLOATS, normalize_params, mean, .required = true, .min = -FLT_MAX, .max = FLT_MAX,
             .min_count = 1,
             .help = "One value, or one for each channel, in the input's units: 0 to 255 after decode."),
    FL_PARAM(FLOATS, normalize_params, std, .required = true, .min = -FLT_MAX, .max = FLT_MAX, .min_count = 1,
             .help = "Likewise, and above 0."),
    FL_PARAM(BOOL, normalize_params, is_hwc, .preset = "true",
             .help = "Whether channels come last. Set it to false after hwc2chw or to_tensor."),
    { 0 },
};

const fl_def fl_op_normalize = {
    .name = "normalize",
    .summary = "(x - mean) / std for each channel, as float32. It does not divide by 255.",
    .matches = "(x - mean) / std in NumPy's float32, exactly",
    .version = 1,
    .params = normalize_table,
    .state_size = sizeof(normalizing),
    .bind = normalize_bind,
    .apply = normalize_apply,
    .converts = true,
    .amends = FL_AMENDS_TABLE,
};
