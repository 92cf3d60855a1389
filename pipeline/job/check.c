/* Checking a part of a job by itself, so that a front end can refuse an argument where it is written. */
#include "ops/annotations/targets.h"
#include "ops/chain.h"
#include "pipeline/job/nodes.h"

static fl_status add_columns(fl_schema *schema, fl_texts names, fl_arena *arena, fl_error *err)
{
    fl_status status = FL_OK;
    for (int i = 0; i < names.count && status == FL_OK; i++)
        if (fl_schema_slot(schema, names.values[i]) < 0)
            status =
                fl_schema_add(schema, arena, names.values[i], &(fl_type){ FL_ANY_DTYPE, FL_ANY_RANK }, err);
    return status;
}

/* Binding it to columns of any type leaves only the faults of its own parameters. */
static fl_status check_op(fl_node *op, fl_environment *environment, fl_error *err)
{
    /* What such an op may do depends on the columns that there really are. */
    if (op->def->inputs == FL_OWN_COLUMNS)
        return FL_OK;
    static const char *const defaults[] = { "first", "second" };
    fl_arena *arena = &environment->arena;
    fl_schema schema = { .batch_rank = op->def->needs_batch };
    fl_status status = add_columns(&schema, (fl_texts){ FL_COUNT_OF(defaults), defaults }, arena, err);
    if (status == FL_OK)
        status = add_columns(&schema, op->column ? (fl_texts){ 1, &op->column } : op->columns, arena, err);
    for (const fl_param *param = op->def->params; param && param->name && status == FL_OK; param++) {
        if (param->kind >= FL_KIND_STAGES) /* The same goes for ops that follow each other inside it. */
            return FL_OK;
        if (param->names_columns)
            status = add_columns(&schema, *(const fl_texts *)((const char *)op->params + param->offset),
                                 arena, err);
    }
    /* A geometric op may count on boxes that an earlier step has made known. */
    const fl_column boxes = { .type = { FL_ANY_DTYPE, FL_ANY_RANK },
                              .annotation = { FL_BOXES, op->column ? op->column : *defaults } };
    if (status == FL_OK && fl_node_value(op, "mask_fill"))
        status = fl_schema_add_like(&schema, arena, "", &boxes, err);
    fl_chain chain;
    return status == FL_OK ? fl_chain_bind(&chain, (fl_nodes){ 1, op }, &schema, NULL, environment, err)
                           : status;
}

fl_status fl_job_check(const fl_job *job, fl_error *err)
{
    fl_node root;
    fl_environment environment = { .workers = 1, .functions = job->functions, .job = &root };
    environment.enclosure = fl_enclosure_create(&environment.arena);
    fl_status status =
        environment.enclosure ? fl_job_nodes(job, true, &environment.arena, &root, err) : fl_fail_memory(err);
    fl_nodes stages = status == FL_OK ? ((const fl_job_params *)root.params)->stages : (fl_nodes){ 0 };
    for (int i = 0; i < stages.count && status == FL_OK; i++)
        if (stages.nodes[i].def->role == FL_ROLE_OP)
            status = check_op(&stages.nodes[i], &environment, err);
    fl_environment_free(&environment);
    return status;
}
