#include <string.h>

#include "ops/control/nested.h"

typedef struct random_apply_params {
    fl_nodes stages;
    double prob;
} random_apply_params;

typedef struct random_apply {
    fl_chain chain;
    double prob;
} random_apply;

static fl_status random_apply_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const random_apply_params *p = params;
    random_apply *self = binding->own;
    self->prob = p->prob;
    fl_status status = fl_nested_bind(&self->chain, p->stages, &binding->in, binding, err);
    if (status == FL_OK && !fl_nested_widen_outputs(binding, &self->chain.schema))
        return fl_fail(err, FL_ERR_JOB, "its stages must leave the same columns as they get");
    return status;
}

static fl_status random_apply_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                    fl_context *context)
{
    const random_apply *self = state;
    if (fl_random_unit(&context->random) < self->prob)
        return fl_chain_run_nested(&self->chain, in, out, context);
    memcpy(out, in, (size_t)self->chain.inputs * sizeof *in);
    return FL_OK;
}

const fl_def fl_op_random_apply = {
    .name = "random_apply",
    .summary = "Apply all of some ops to a row, or none of them.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(STAGES, random_apply_params, stages, .required = true, .help = "The ops, in order."),
            FL_PARAM(FLOAT, random_apply_params, prob, .preset = "0.5", .max = 1,
                     .help = "The chance that they are applied."),
            { 0 },
        },
    .state_size = sizeof(random_apply),
    .bind = random_apply_bind,
    .apply = random_apply_apply,
    .inputs = FL_EVERY_COLUMN,
    .random = true,
    .general = true,
};
