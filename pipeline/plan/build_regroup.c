/* Batches and the other regroup stages. */
#include <string.h>

#include "pipeline/plan/builder.h"
#include "pipeline/run/regrouper.h"
#include "pipeline/stages/partnered.h"
#include "pipeline/stages/stand_in_cursor.h"

static fl_status bind(fl_builder *b, const fl_node *node, fl_regrouping *how)
{
    fl_environment *environment = &b->plan->environment;
    const fl_schema *in = &b->sources.top->schema;
    *how = (fl_regrouping){ node,
                            environment,
                            .in = *in,
                            .out = *in,
                            .state = node->params,
                            .in_sequence = b->input || b->sources.top->has_gaps,
                            .open_bundles = 1 };
    how->out.columns = fl_arena_new(b->arena, (size_t)in->count, sizeof *in->columns);
    if (!how->out.columns)
        return fl_fail_memory(b->err);
    memcpy(how->out.columns, in->columns, (size_t)in->count * sizeof *in->columns);
    fl_status status = node->def->regroup(node->params, how, b->err);
    if (!fl_regrouping_batches(how) || fl_node_states(node, "function"))
        how->stage = fl_profile_add_stage(environment->profile, FL_STAGE_OP, node);
    return status;
}

/* The rows keep their numbers, so this stays a source. */
static fl_status add_bundled(fl_builder *b, const fl_regrouping *how, fl_step *step)
{
    bool needs_segment = b->sources.top->has_gaps || (b->input && b->sources.bundled);
    fl_status status = needs_segment ? fl_build_segment(b, 0) : FL_OK;
    fl_bundled *bundled;
    if (status == FL_OK)
        status = fl_bundled_open(how, b->sources.top, b->plan->executor.pool, &bundled, b->err);
    if (status != FL_OK)
        return status;
    b->sources = (fl_sources){ &bundled->ordered.source, bundled };
    step->ordered = &bundled->ordered;
    return FL_OK;
}

/* Each row keeps its place, so to a saved state this is no more than an op. */
static fl_status add_partnered(fl_builder *b, const fl_regrouping *how)
{
    if (b->input)
        return fl_fail(
            b->err, FL_ERR_JOB,
            "it draws other rows by number, but here they come in sequence; move it before the stage "
            "that reads so, or use a source that gives rows by number");
    fl_status status = fl_partnered_open(how, b->sources.top, &b->sources.top, b->err);
    if (status == FL_OK)
        status = fl_source_trace_columns(b->sources.top, b->arena, b->err);
    b->is_unguarded = true;
    return status == FL_OK ? fl_build_record(b, (fl_step){ .node = how->node, .columns = how->out }) : status;
}

static fl_status add_decided(fl_builder *b, const fl_regrouping *how)
{
    int counts = how->restarts ? 2 : 1;
    fl_status status = fl_build_segment(b, counts);
    if (status == FL_OK)
        status = fl_build_regrouper(b, how, b->input->depth + counts);
    if (status != FL_OK)
        return status;
    b->sources.top->schema = how->out;
    b->bottom = how->assemble ? NULL : b->bottom;
    b->counter = how->size > 0 ? b->counter : NULL;
    fl_build_note_sequence(b, how->node->def->name, how->is_uneven);
    /* Any rank can find its own place from the count of rows alone. */
    if (b->plan->own_counts && (how->restarts || !how->is_uneven))
        b->plan->own_counts = b->input->depth;
    return FL_OK;
}

/* They get a segment of their own, since a later batch would hold rows back while the stage awaits them. */
static fl_status add_own_ops(fl_builder *b, fl_nodes ops)
{
    fl_cursor *regrouper = b->input;
    fl_status status = fl_build_ops(b, ops, &(fl_chain){ 0 });
    const fl_active *before = b->plan->executor.last;
    if (status == FL_OK)
        status = fl_build_segment(b, 0);
    for (const fl_active *each = b->plan->executor.last; each != before; each = each->earlier)
        fl_regrouper_await(regrouper, each);
    return status;
}

fl_status fl_build_regroup(fl_builder *b, const fl_node *node)
{
    fl_regrouping *how = fl_arena_new(b->arena, 1, sizeof *how);
    fl_status status = how ? fl_build_guard(b) : fl_fail_memory(b->err);
    if (status == FL_OK)
        status = bind(b, node, how);
    if (status == FL_OK && how->partners > 0)
        return fl_build_blame(b, node, add_partnered(b, how));
    fl_step step = { .node = node, .regrouping = how };
    if (status == FL_OK)
        status = how->decide ? add_decided(b, how) : add_bundled(b, how, &step);
    if (status == FL_OK)
        status = fl_source_trace_columns(b->sources.top, b->arena, b->err);
    if (status == FL_OK && b->input)
        status = fl_build_count(b, &fl_bundled_order, how);
    if (status != FL_OK)
        return fl_build_blame(b, node, status);
    if (b->stand_ins && how->assemble)
        fl_stand_in_cursor_share_rows(b->stand_ins);
    if (fl_regrouping_batches(how))
        b->batch_size = how->size > 0 && !how->is_uneven ? how->size : -1;
    b->is_batched = fl_regrouping_batches(how) || (b->is_batched && how->out.batch_rank > 0);
    step.columns = how->out;
    step.sequential = b->input != NULL;
    status = fl_build_record(b, step);
    return status == FL_OK && how->stages.count > 0 ? add_own_ops(b, how->stages) : status;
}
