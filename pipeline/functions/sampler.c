#include <inttypes.h>

#include "pipeline/functions/call.h"
#include "pipeline/samplers/sampler.h"

typedef struct sampler_params {
    const char *function;
    int64_t num_samples;
    fl_picking picking;
} sampler_params;

typedef struct function_sampler {
    fl_sampler sampler;
    fl_callee callee;
} function_sampler;

static fl_status sampler_bind(const void **state, fl_source *inner, fl_environment *environment,
                              fl_error *err)
{
    const sampler_params *p = *state;
    if (inner->schema.batch_rank > 0)
        return fl_fail(err, FL_ERR_JOB, "it picks rows, and not batches; move it before the batch");
    fl_status status;
    function_sampler *self = fl_sampler_begin(state, sizeof *self, inner, environment, &status, err);
    if (!self)
        return status;
    self->sampler.count = p->num_samples;
    int rank = environment->calls;
    status = fl_callee_bind(&self->callee, p->function, &(fl_schema){ 0 }, 1 + p->picking.with_keys,
                            environment, err);
    self->callee.key = fl_callee_key(environment->order_seed, rank);
    return status;
}

static fl_picking sampler_picking(const void *state)
{
    return ((const sampler_params *)((const fl_sampler *)state)->params)->picking;
}

static fl_status sampler_pick(const void *state, fl_place *place, int64_t *key, fl_context *context)
{
    const function_sampler *self = state;
    const char *name = self->callee.function->name;
    int64_t numbers[2] = { 0, *key };
    fl_status status = fl_callee_ask_number(&self->callee, *place, numbers, context);
    if (status != FL_OK)
        return status;
    place->index = numbers[0];
    *key = numbers[1];
    if (place->index < 0 || place->index >= self->sampler.rows)
        return fl_fail(&context->error, FL_ERR_USAGE,
                       "the sampler '%s' picked row %" PRId64 ", and there are %" PRId64
                       " rows, counted from 0",
                       name, place->index, self->sampler.rows);
    return FL_OK;
}

const fl_def fl_stage_function_sampler = {
    .role = FL_ROLE_ORDER,
    .name = "function_sampler",
    .summary = "Pick the row that a program's function names for each epoch and position.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_FUNCTION(sampler_params),
            FL_PARAM(INT, sampler_params, num_samples, .required = true, .max = 1e18,
                     .help = "Rows in an epoch."),
            FL_PARAM_AT(BOOL, sampler_params, "with_keys", picking.with_keys, .preset = "false",
                        .is_addition = true,
                        .help = "The function gives a second whole number, which keys the row's random "
                                "numbers in later stages, in place of the epoch and the position."),
            FL_PARAM_AT(BOOL, sampler_params, "is_dealt", picking.is_dealt, .preset = "false",
                        .incidental = true, .is_addition = true,
                        .help = "The function gives each rank its own rows, so the job needs no shard."),
            FL_PARAM_AT(BOOL, sampler_params, "looks_ahead", picking.looks_ahead, .preset = "false",
                        .incidental = true, .is_addition = true,
                        .help = "The function may be asked early, and twice, for a position, so that slow "
                                "storage is read ahead."),
            { 0 },
        },
    .order = &(const fl_order){ FL_SAMPLER_ORDER, .bind = sampler_bind, .pick = sampler_pick,
                                .picking = sampler_picking, .varies = true, .scatters = true,
                                .repeats_rows = true },
};
