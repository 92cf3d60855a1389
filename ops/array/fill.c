#include "ops/array/constants.h"
#include "ops/array/shapes.h"
#include "ops/array/strided.h"

typedef struct fill_params {
    const char *fill_value;
} fill_params;

static fl_status fill_type(const void *state, const fl_type *in, fl_type *out, fl_error *err)
{
    return fl_constants_admit(state, out, err);
}

static fl_status fill_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const fill_params *p = params;
    return fl_constants_parse_one("fill_value", p->fill_value, &binding->environment->arena, binding->own,
                                  err);
}

static fl_status fill_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    char *item;
    fl_status status = fl_constants_store(state, &out->type, &item, context);
    if (status == FL_OK)
        fl_strided_fill(fl_strided_of(out), item);
    return status;
}

const fl_def fl_op_fill = {
    .name = "fill",
    .summary = "Set every element to one value, keeping the type and shape.",
    .matches = "np.full_like, exactly; strings widen to hold the value",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(TEXT, fill_params, fill_value, .required = true,
                     .help = "A number that the type can hold, or text for strings."),
            { 0 },
        },
    .state_size = sizeof(fl_constants),
    .bind = fill_bind,
    .type_rule = fill_type,
    .apply = fill_apply,
    .general = true,
};
