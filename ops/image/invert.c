#include "ops/checks.h"
#include "ops/view/amend.h"

static fl_status check_input(const fl_type *type, fl_error *err)
{
    if (fl_type_looks_encoded(type) || type->dtype == FL_STRING)
        return fl_check_images(type, err);
    return fl_check_uint8(type, err);
}

static fl_status invert_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_bind_elements(binding, FL_U8);
    return fl_require(binding, check_input, err);
}

static void convert(const fl_value_map *map, int channel, void *out, const void *in, fl_dtype in_type,
                    size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((uint8_t *)out)[i] = (uint8_t)(UINT8_MAX - ((const uint8_t *)in)[i]);
}

static fl_status invert_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    static const fl_value_map map = { .dtype = FL_U8, .channels = 1, .convert = convert };
    return fl_view_map(in, &map, out, context);
}

const fl_def fl_op_invert = {
    .name = "invert",
    .summary = "255 - x, for uint8.",
    .matches = "255 - x in NumPy, exactly",
    .version = 1,
    .bind = invert_bind,
    .apply = invert_apply,
    .amends = FL_AMENDS_TABLE,
};
