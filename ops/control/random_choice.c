#include "ops/control/nested.h"

typedef struct random_choice_params {
    fl_nodes stages;
    fl_floats weights;
} random_choice_params;

typedef struct choice {
    fl_chain chain;
    double weight_so_far; /* Its own and that of all before it. */
} choice;

typedef struct random_choice {
    int count;
    choice choices[];
} random_choice;

static fl_status bind_choice(fl_chain *chain, fl_nodes stages, int number, fl_binding *binding, fl_error *err)
{
    fl_status status = fl_nested_bind(chain, fl_one_stage(stages, number), &binding->in, binding, err);
    if (status != FL_OK)
        return status;
    if (number == 0)
        return fl_nested_set_outputs(binding, &chain->schema, err);
    if (!fl_nested_widen_outputs(binding, &chain->schema))
        return fl_fail(err, FL_ERR_JOB, "%s and %s leave different columns; every choice must leave the same",
                       stages.nodes[0].def->name, stages.nodes[number].def->name);
    return FL_OK;
}

static fl_status random_choice_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const random_choice_params *p = params;
    int count = p->stages.count;
    if (count == 0)
        return fl_fail(err, FL_ERR_JOB, "there is nothing to choose from; list some ops in `stages`");
    if (p->weights.count && p->weights.count != count)
        return fl_fail(err, FL_ERR_JOB, "`weights` has %d values for %d stages; give one for each",
                       p->weights.count, count);
    random_choice *self =
        fl_arena_new(&binding->environment->arena, 1, sizeof *self + (size_t)count * sizeof(choice));
    if (!self)
        return fl_fail_memory(err);
    binding->state = self;
    double total = 0;
    for (int i = 0; i < count; i++) {
        fl_status status = bind_choice(&self->choices[i].chain, p->stages, i, binding, err);
        if (status != FL_OK)
            return status;
        double weight = p->weights.count ? p->weights.values[i] : 1;
        self->choices[i].weight_so_far = total += weight;
        if (weight > 0)
            self->count = i + 1;
    }
    return total > 0 ? FL_OK : fl_fail(err, FL_ERR_JOB, "all `weights` are 0; make at least one positive");
}

static fl_status random_choice_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                     fl_context *context)
{
    const random_choice *self = state;
    const choice *chosen = self->choices, *last = chosen + self->count - 1;
    double drawn = fl_random_unit(&context->random) * last->weight_so_far;
    while (chosen < last && drawn >= chosen->weight_so_far)
        chosen++;
    return fl_chain_run_nested(&chosen->chain, in, out, context);
}

const fl_def fl_op_random_choice = {
    .name = "random_choice",
    .summary = "Apply one of some ops, chosen for each row, or after batch for each batch.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(STAGES, random_choice_params, stages, .required = true,
                     .help = "The ops to choose from. Use compose to make several into one choice."),
            FL_PARAM(FLOATS, random_choice_params, weights, .max = 1e100,
                     .help = "How likely each is, in any unit; by default all are equally likely."),
            { 0 },
        },
    .bind = random_choice_bind,
    .apply = random_choice_apply,
    .inputs = FL_EVERY_COLUMN,
    .random = true,
    .general = true,
};
