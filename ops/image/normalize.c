#include <float.h>

#include "core/numbers.h"
#include "ops/checks.h"
#include "ops/view/amend.h"

typedef struct normalize_params {
    fl_floats mean, std;
    bool is_hwc;
} normalize_params;

typedef struct normalizing {
    const fl_node *node;
    fl_environment *environment;
    atomic_bool *may_warn;
} normalizing;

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
                   !other_fits      ? "give one value, or one for each channel"
                   : params->is_hwc ? "set `is_hwc: false`"
                                    : "set `is_hwc: true`");
}

/* Called at planning and again for each row, since only the data may tell the type. */
static void warn_of_pixels(const normalizing *op, const fl_type *type)
{
    if (type->dtype == FL_U8 && atomic_load(op->may_warn) && atomic_exchange(op->may_warn, false))
        fl_warn(op->environment,
                "%s: normalize: every `mean` is below 1, but the pixels are uint8, from 0 to 255; multiply "
                "`mean` and `std` by 255, or put to_tensor first and set `is_hwc: false`",
                op->node->where);
}

static float for_channel(fl_floats list, int channel)
{
    return (float)list.values[channel < list.count ? channel : 0];
}

static fl_status prepare(const normalize_params *params, fl_binding *binding, fl_error *err)
{
    normalizing *op = fl_arena_new(&binding->environment->arena, 1, sizeof *op);
    atomic_bool *may_warn = fl_arena_new(&binding->environment->arena, 1, sizeof *may_warn);
    if (!op || !may_warn)
        return fl_fail_memory(err);
    bool has_small_means = true;
    for (int i = 0; i < params->mean.count; i++)
        has_small_means &= params->mean.values[i] < 1;
    atomic_init(may_warn, has_small_means);
    *op = (normalizing){ binding->node, binding->environment, may_warn };
    binding->state = op;
    warn_of_pixels(op, &binding->in.columns[0].type);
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
    const normalize_params *params = ((const normalizing *)state)->node->params;
    warn_of_pixels(state, &in->type);
    fl_value_map map = { FL_F32, channel_count(params), channel_axis(params, &in->type), params, convert };
    fl_status status = check_input(params, &in->type, &context->error);
    return status == FL_OK ? fl_view_map(in, &map, out, context) : status;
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
    .role = FL_ROLE_OP,
    .name = "normalize",
    .summary = "(x - mean) / std for each channel, as float32. It does not divide by 255.",
    .matches = "(x - mean) / std in NumPy's float32, exactly",
    .version = 1,
    .params_size = sizeof(normalize_params),
    .params = normalize_table,
    .bind = normalize_bind,
    .apply = normalize_apply,
    .amends = FL_AMENDS_TABLE,
};
