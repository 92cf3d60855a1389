/* A job from its source to its output: ops, the cache, and the walk over its stages. */
#include "pipeline/plan/builder.h"
#include "pipeline/plan/fingerprint.h"
#include "pipeline/plan/inputs.h"
#include "pipeline/sink/sink.h"
#include "pipeline/stages/cache.h"
#include "pipeline/stages/map.h"

fl_status fl_build_record(fl_builder *b, fl_step step)
{
    if (b->is_nested)
        return FL_OK;
    fl_step *entry = fl_arena_new(b->arena, 1, sizeof *entry);
    if (!entry)
        return fl_fail_memory(b->err);
    *entry = step;
    *(b->plan->last_step ? &b->plan->last_step->next : &b->plan->steps) = entry;
    b->plan->last_step = entry;
    return FL_OK;
}

fl_status fl_build_ops(fl_builder *b, fl_nodes ops, fl_chain *bound)
{
    if (ops.count == 0)
        return FL_OK;
    fl_map *map;
    fl_status status = fl_map_open(ops, b->sources.top, &b->plan->environment, &map, b->err);
    if (status != FL_OK)
        return status;
    *bound = map->chain;
    b->sources.top = &map->source;
    b->is_unguarded = !b->is_batched;
    for (const fl_link *link = bound->links; link < bound->links + bound->count && status == FL_OK; link++) {
        if (link->binding.drops && !b->gaps_from)
            b->gaps_from = link->node->def->name;
        status = fl_build_record(
            b, (fl_step){
                   .node = link->node, .columns = link->binding.out, .chain = &map->chain, .link = link });
    }
    return status;
}

static bool declares_version(const fl_node *node, const void *unused)
{
    return node->def->declared_version != NULL;
}

static fl_status note_functions(fl_builder *b, const fl_layout *layout)
{
    const fl_node *function = fl_node_find(b->job->source.nodes, declares_version, NULL);
    for (int i = 0; i < layout->cached_ops.count && !function; i++)
        function = fl_node_find(&layout->cached_ops.nodes[i], declares_version, NULL);
    fl_function_cache *entry = function ? fl_arena_new(b->arena, 1, sizeof *entry) : NULL;
    if (!entry)
        return function ? fl_fail_memory(b->err) : FL_OK;
    *entry = (fl_function_cache){ b->plan->function_caches, layout->cache->params, b->plan->cache_id };
    b->plan->function_caches = entry;
    return FL_OK;
}

static fl_status add_cache(fl_builder *b, const fl_layout *layout)
{
    fl_plan *plan = b->plan;
    if (b->input)
        return FL_BUILD_REFUSE(b, layout->cache,
                               "the rows of %s have no fixed numbers to be kept under; remove the cache",
                               b->job->source.nodes->def->name);
    fl_chain ops = { 0 };
    fl_status status = fl_build_ops(b, layout->cached_ops, &ops);
    if (status != FL_OK)
        return status;
    b->applied_ops = layout->cached_ops.count;
    plan->cache = layout->cache;
    plan->cache_input = b->sources.top;
    if (plan->purpose == FL_TO_RUN && (!plan->is_shared_out || plan->errand)) {
        fl_cache_identity identity = fl_cache_identity_of(b->job->source.nodes, &ops, b->sources.top);
        status = fl_cache_stage_open(layout->cache->params, b->sources.top, &identity, &plan->environment,
                                     &plan->cache_id, &b->sources.top, b->err);
        if (status == FL_OK)
            status = note_functions(b, layout);
        if (status == FL_OK)
            b->sources.top->stage =
                fl_profile_add_stage(plan->environment.profile, FL_STAGE_CACHE, layout->cache);
    }
    return status == FL_OK ? fl_build_record(b, (fl_step){ .node = layout->cache })
                           : fl_build_blame(b, layout->cache, status);
}

static bool count_call(const fl_node *node, const void *count)
{
    **(int *const *)count += fl_node_function(node) != NULL;
    return false;
}

/* A sampler's function keeps its rank, and so its seed, when a cache takes other functions beneath it. */
static fl_status add_order(fl_builder *b, const fl_stage *stage)
{
    int moved = 0, *count = &moved;
    for (int op = stage->is_moved ? 0 : stage->ops_before; op < b->layout.cached_ops.count; op++)
        fl_node_find(&b->layout.ops[op], count_call, &count);
    b->plan->environment.calls -= moved;
    fl_status status = fl_build_order(b, stage);
    b->plan->environment.calls += moved;
    return fl_build_blame(b, &stage->node, status);
}

static fl_status add_stage(fl_builder *b, const fl_stage *stage)
{
    const fl_node *node = &stage->node;
    b->applied_ops += stage->ops.count;
    if (!node->def)
        return fl_build_ops(b, stage->ops, &(fl_chain){ 0 });
    if (node->def->packs)
        return fl_build_pack(b, stage);
    return node->def->regroup ? fl_build_regroup(b, node) : add_order(b, stage);
}

fl_status fl_build_job(fl_builder *b)
{
    fl_layout *layout = &b->layout;
    fl_status status = fl_layout_check(b->job, b->err);
    if (status == FL_OK)
        status = fl_build_pack_parts(b);
    if (status == FL_OK)
        status = fl_build_source(b);
    if (status == FL_OK)
        status = fl_build_auto_cache(b);
    if (status == FL_OK)
        status = fl_layout_of(b->job, b->sources.top->most_per_epoch, b->arena, layout, b->err);
    if (status == FL_OK)
        status = fl_build_confine(b);
    if (status == FL_OK && layout->cache)
        status = add_cache(b, layout);
    if (status == FL_OK)
        fl_build_foresee_lanes(b);
    if (status == FL_OK && !fl_build_starts_by_files(b))
        status = fl_build_substitutes(b);
    for (int i = 0; status == FL_OK && i < layout->count; i++) {
        status = fl_build_early_filters(b, i);
        if (status == FL_OK)
            status = fl_build_blocks_before(b, i);
        if (status == FL_OK)
            status = add_stage(b, &layout->stages[i]);
    }
    if (status == FL_OK)
        status = fl_build_blocks_before(b, layout->count);
    return status == FL_OK ? fl_build_guard(b) : status;
}

static fl_status add_output(fl_builder *b)
{
    b->ranks.count = FL_MAX(b->ranks.count, 1);
    b->plan->environment.enclosure->gathers_ranks = b->input && b->ranks.count > 1;
    fl_step step = { .node = b->job->output.nodes };
    bool has_generator = b->plan->has_feed && !fl_source_is_read_once(b->plan->reader);
    fl_status status =
        fl_build_blame(b, step.node,
                       has_generator && b->ranks.count > 1
                           ? fl_build_refuse_gathering(b)
                           : fl_sink_open(b->plan, b->ranks, b->input != NULL, &b->sources.top, b->err));
    return status == FL_OK ? fl_build_record(b, step) : status;
}

fl_status fl_build_plan(fl_plan *plan, fl_error *err)
{
    const fl_job_params *job = plan->job.params;
    fl_builder b = { plan, &plan->environment.arena, err, job, .on_error = job->on_error };
    fl_status status = fl_build_job(&b);
    plan->never_ends = b.never_ends;
    plan->environment.process = plan->ranks.count > 1 ? (fl_rank){ plan->ranks.rank, plan->ranks.count }
                                                      : (fl_rank){ plan->shard_id, plan->shards };
    if (status == FL_OK)
        status = job->output.count > 0 && !plan->is_shared_out ? add_output(&b) : fl_inputs_check(plan, err);
    if (status != FL_OK)
        return status;
    fl_build_warn_of_scattering(&b);
    fl_source *top = b.sources.top;
    plan->schema = top->schema;
    plan->whole = b.input || top->has_gaps ? NULL : top;
    int64_t items = 1;
    if (plan->whole)
        status = fl_source_reach(plan->whole, 1, &items, err);
    if (items == 0 && !plan->sink)
        fl_warn(&plan->environment,
                "an epoch of this job is empty; check its source, and any shard, skip or drop_remainder");
    /* Counting the rows that will be skipped too is near enough for an output's progress. */
    bool counts_gaps = plan->sink && !b.input;
    if (status == FL_OK)
        status = plan->is_shared_out ? fl_build_helped(&b) : fl_build_segment(&b, 0);
    plan->counter = counts_gaps ? top : b.counter;
    plan->executor.output = b.input;
    plan->executor.ends_in_segment = status == FL_OK && b.input == &plan->executor.last->cursor &&
                                     plan->executor.last->work == fl_segment_work;
    plan->batch_size = b.batch_size;
    return status == FL_OK ? fl_build_check_ranks(&b) : status;
}
