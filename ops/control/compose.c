#include "ops/control/nested.h"

typedef struct compose_params {
    fl_nodes stages;
} compose_params;

static fl_status compose_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const compose_params *p = params;
    fl_chain *chain = binding->own;
    fl_status status = fl_nested_bind(chain, p->stages, &binding->in, binding, err);
    return status == FL_OK ? fl_nested_set_outputs(binding, &chain->schema, err) : status;
}

static fl_status compose_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    return fl_chain_run_nested(state, in, out, context);
}

const fl_def fl_op_compose = {
    .name = "compose",
    .summary = "Apply some ops in order, as one op: to give them all one `column`, or to make them one "
               "choice of random_choice.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(STAGES, compose_params, stages, .required = true, .help = "The ops, in order."),
            { 0 },
        },
    .state_size = sizeof(fl_chain),
    .bind = compose_bind,
    .apply = compose_apply,
    .inputs = FL_EVERY_COLUMN,
    .general = true,
};
