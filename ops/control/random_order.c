#include "ops/control/nested.h"

enum {
    MOST_STAGES = 64
};

typedef struct random_order_params {
    fl_nodes stages;
} random_order_params;

typedef struct random_order {
    int count;
    fl_chain chains[];
} random_order;

static bool same_types(const fl_schema *a, const fl_schema *b)
{
    for (int i = 0; i < a->count; i++)
        if (!fl_type_equal(&a->columns[i].type, &b->columns[i].type) ||
            !a->columns[i].annotation.kind != !b->columns[i].annotation.kind)
            return false;
    return true;
}

static bool holds_ops(const fl_node *node)
{
    for (const fl_param *param = node->def->params; param && param->name; param++)
        if (fl_node_children(node, param).count > 0)
            return true;
    return false;
}

/*
 * Refuse an op that cannot follow stage `first`, which the widened types would hide until the data is read.
 * Ops that hold others are not tried, or planning would take time exponential in their depth.
 */
static fl_status try_followers(fl_nodes stages, int first, const fl_schema *schema, fl_binding *binding,
                               fl_error *err)
{
    int ops_before = binding->environment->random_ops;
    fl_status status = FL_OK;
    for (int i = 0; i < stages.count && status == FL_OK; i++) {
        fl_chain trial;
        if (i != first && !holds_ops(&stages.nodes[i]))
            status = fl_nested_bind(&trial, fl_one_stage(stages, i), schema, binding, err);
    }
    binding->environment->random_ops = ops_before;
    if (status != FL_OK)
        fl_error_prefix(err, "when %s comes first", stages.nodes[first].def->name);
    return status;
}

/* Bind each stage to `schema`, and widen the outputs to cover what it gives. */
static fl_status bind_stages(random_order *self, fl_nodes stages, const fl_schema *schema,
                             fl_binding *binding, fl_error *err)
{
    fl_status status = fl_nested_set_outputs(binding, schema, err);
    for (int i = 0; i < stages.count && status == FL_OK; i++) {
        const fl_schema *result = &self->chains[i].schema;
        status = fl_nested_bind(&self->chains[i], fl_one_stage(stages, i), schema, binding, err);
        if (status == FL_OK && !fl_nested_widen_outputs(binding, result))
            return fl_fail(err, FL_ERR_JOB, "%s changes the columns; move it before or after random_order",
                           stages.nodes[i].def->name);
        if (status == FL_OK && !same_types(schema, result))
            status = try_followers(stages, i, result, binding, err);
    }
    return status;
}

static fl_status random_order_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_nodes stages = ((const random_order_params *)params)->stages;
    if (stages.count < 1 || stages.count > MOST_STAGES)
        return fl_fail(err, FL_ERR_JOB, "`stages` must list from 1 to %d ops, got %d", MOST_STAGES,
                       stages.count);
    random_order *self =
        fl_arena_new(&binding->environment->arena, 1, sizeof *self + (size_t)stages.count * sizeof(fl_chain));
    if (!self)
        return fl_fail_memory(err);
    self->count = stages.count;
    binding->state = self;
    /* Any stage may get what the others give, so the types are widened until they cover every order. */
    int ops_before = binding->environment->random_ops;
    for (fl_schema schema = binding->in;; schema = binding->out) {
        binding->environment->random_ops = ops_before;
        fl_status status = bind_stages(self, stages, &schema, binding, err);
        if (status != FL_OK || same_types(&schema, &binding->out))
            return status;
    }
}

static fl_status random_order_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                    fl_context *context)
{
    const random_order *self = state;
    int order[MOST_STAGES] = { 0 }, columns = self->chains->schema.count;
    for (int i = 1; i < self->count; i++) {
        int64_t place = fl_random_below(&context->random, i + 1);
        order[i] = order[place];
        order[place] = i;
    }
    fl_status status = FL_OK;
    for (int i = 0; i < self->count && status == FL_OK; i++) {
        fl_tensor *next =
            i == self->count - 1 ? out : fl_arena_new(&context->scratch, (size_t)columns, sizeof *next);
        if (!next)
            return fl_fail_memory(&context->error);
        status = fl_chain_run_nested(&self->chains[order[i]], in, next, context);
        in = next;
    }
    return status;
}

const fl_def fl_op_random_order = {
    .name = "random_order",
    .summary = "Apply all of some ops, in a new order for each row.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(STAGES, random_order_params, stages, .required = true,
                     .help = "Up to 64 ops, each of which must be able to follow any other."),
            { 0 },
        },
    .bind = random_order_bind,
    .apply = random_order_apply,
    .inputs = FL_EVERY_COLUMN,
    .random = true,
    .general = true,
};
