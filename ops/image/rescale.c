#include <float.h>
#include <math.h>

#include "ops/checks.h"
#include "ops/image/value_range.h"
#include "ops/view/amend.h"

typedef struct rescale_params {
    double rescale, shift;
} rescale_params;

static fl_value_range range_after(const rescale_params *params, fl_value_range before)
{
    if (before == FL_RANGE_UNKNOWN || before == FL_RANGE_OTHER)
        return FL_RANGE_OTHER;
    double white = (before == FL_RANGE_BYTES ? UINT8_MAX : 1) * params->rescale + params->shift;
    if (white < FL_BEYOND_UNIT && white > 0)
        return FL_RANGE_UNIT;
    return params->shift == 0 && fabs(white - UINT8_MAX) <= 1 ? FL_RANGE_BYTES : FL_RANGE_OTHER;
}

static fl_status rescale_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_bind_elements(binding, FL_F32);
    const rescale_params *p = params;
    binding->out.columns->pixels.range = range_after(p, fl_range_of(binding->in.columns));
    fl_status status = fl_require(binding, fl_check_numbers, err);
    if (status != FL_OK || (float)p->rescale == 0)
        return status;
    return fl_column_rescaled(binding->out.columns, fl_uniform_units(1 / p->rescale, -p->shift / p->rescale),
                              &binding->environment->arena, err);
}

static void convert(const fl_value_map *map, int channel, void *out, const void *in, fl_dtype in_type,
                    size_t count)
{
    const rescale_params *params = map->state;
    float factor = (float)params->rescale, shift = (float)params->shift, *values = out;
    fl_cast(values, FL_F32, in, in_type, count);
    for (size_t i = 0; i < count; i++)
        values[i] = values[i] * factor + shift;
}

static fl_status rescale_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    fl_value_map map = { .dtype = FL_F32, .channels = 1, .state = state, .convert = convert };
    return fl_view_map(in, &map, out, context);
}

static const fl_param rescale_table[] = {
    FL_PARAM(FLOAT, rescale_params, rescale, .required = true, .min = -FLT_MAX, .max = FLT_MAX,
             .help = "What every value is multiplied by."),
    FL_PARAM(FLOAT, rescale_params, shift, .required = true, .min = -FLT_MAX, .max = FLT_MAX,
             .help = "What is then added."),
    { 0 },
};

const fl_def fl_op_rescale = {
    .name = "rescale",
    .summary = "x * rescale + shift, as float32.",
    .matches = "The same float32 arithmetic in NumPy, exactly",
    .version = 1,
    .params = rescale_table,
    .bind = rescale_bind,
    .apply = rescale_apply,
    .converts = true,
    .amends = FL_AMENDS_TABLE,
};
