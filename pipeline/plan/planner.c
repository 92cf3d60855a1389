#include "pipeline/plan/planner.h"

#include "pipeline/batching/buckets.h"
#include "pipeline/plan/fingerprint.h"
#include "pipeline/plan/layout.h"
#include "pipeline/plan/sharing.h"
#include "pipeline/sink/sink.h"
#include "pipeline/stages/cache.h"
#include "pipeline/stages/given.h"
#include "pipeline/stages/map.h"
#include "pipeline/stages/on_error.h"
#include "pipeline/stages/shard.h"
#include "pipeline/stages/stages.h"

typedef struct planner {
    fl_plan *plan;
    fl_purpose purpose;
    fl_arena *arena;
    fl_error *err;
    const fl_job_params *job;
    bool is_nested; /* A job inside a source such as concat, which must stay a source itself. */

    fl_recipe recipe;   /* Of the segment being built. */
    fl_cursor *input;   /* Of that segment; NULL in the first. */
    fl_source *bottom;  /* Its top while nothing has been added to it. */
    fl_source *counter; /* After a sequential reader: only asked for its length. NULL once that is unknown. */
    bool unguarded;     /* A bad row could reach the top without `on_error` having seen it. */
    bool batched, leaves_gaps, has_endless_repeat, never_ends;
    const fl_ordered *cycle; /* That repeat, if it is in the first segment. */
    int64_t shards;          /* 0 until there is a shard stage, which may turn out to be the only shard. */
    fl_ranks ranks;          /* Those that share the job's output; a count of 0 without `shard: auto`. */
} planner;

static fl_status blame(const planner *p, const fl_node *node, fl_status status)
{
    if (status != FL_OK)
        fl_node_blame(node, p->err);
    return status;
}

static fl_status record(planner *p, fl_step step)
{
    if (p->is_nested)
        return FL_OK;
    fl_step *entry = fl_arena_new(p->arena, 1, sizeof *entry);
    if (!entry)
        return fl_fail_memory(p->err);
    *entry = step;
    *(p->plan->last_step ? &p->plan->last_step->next : &p->plan->steps) = entry;
    p->plan->last_step = entry;
    return FL_OK;
}

static void profile_top(planner *p, fl_stage_kind kind, const fl_node *node)
{
    p->recipe.top->stage = fl_profile_add_stage(p->plan->environment.profile, kind, node);
}

static fl_status add_stages(planner *p);

static fl_status open_nested_jobs(const planner *p, const fl_node *node, fl_source ***out)
{
    fl_nodes jobs = { 0 };
    for (const fl_param *param = node->def->params; param && param->name; param++)
        if (param->kind == FL_KIND_JOBS)
            jobs = fl_node_children(node, param);
    *out = fl_arena_new(p->arena, (size_t)jobs.count, sizeof **out);
    fl_status status = *out ? FL_OK : fl_fail_memory(p->err);
    for (int i = 0; i < jobs.count && status == FL_OK; i++) {
        planner nested = { p->plan, p->purpose, p->arena, p->err, jobs.nodes[i].params, .is_nested = true };
        if (nested.job->seed != 0)
            return fl_fail(p->err, FL_ERR_JOB, "%s: only the outermost job has a seed; remove this one",
                           jobs.nodes[i].where);
        status = add_stages(&nested);
        (*out)[i] = nested.recipe.top;
    }
    return status;
}

static fl_status add_feed(planner *p)
{
    if (p->is_nested)
        return fl_fail(p->err, FL_ERR_JOB,
                       "it can only be read in sequence, so it cannot be inside another source");
    fl_plan *plan = p->plan;
    int64_t items = FL_ENDLESS;
    fl_status status = fl_source_reach(p->recipe.top, FL_ENDLESS, &items, p->err);
    p->counter = items == FL_ENDLESS ? NULL : p->recipe.top;
    plan->shards = fl_sharing_shards_before(p->recipe.top, &plan->environment);
    if (status == FL_OK)
        status = fl_feed_create(p->recipe.top, &plan->workshop, p->arena, &plan->feed, p->err);
    if (status == FL_OK)
        status = fl_given_open(&p->recipe.top->schema, p->arena, &p->bottom, p->err);
    if (status == FL_OK) {
        p->input = &plan->feed->cursor;
        p->recipe.top = p->bottom;
    }
    return status;
}

static fl_status open_reader(planner *p)
{
    const fl_node *node = p->job->source.nodes;
    fl_source **jobs;
    fl_status status = open_nested_jobs(p, node, &jobs);
    if (status != FL_OK)
        return status;
    status = node->def->open(node->params, jobs, &p->plan->environment, &p->recipe.top, p->err);
    if (status == FL_OK)
        profile_top(p, p->recipe.top->sequential ? FL_STAGE_SERIAL_READER : FL_STAGE_READER, node);
    if (status == FL_OK && node->with_index)
        status = fl_with_index_open(p->recipe.top, p->arena, &p->recipe.top, p->err);
    p->plan->reader = p->recipe.top;
    if (status == FL_OK && p->recipe.top->sequential)
        status = add_feed(p);
    if (status != FL_OK)
        return blame(p, node, status);
    p->unguarded = true;
    return record(p, (fl_step){ .node = node, .columns = p->recipe.top->schema });
}

static fl_status add_ops(planner *p, fl_nodes ops, fl_chain *bound)
{
    if (ops.count == 0)
        return FL_OK;
    fl_map *map;
    fl_status status = fl_map_open(ops, p->recipe.top, &p->plan->environment, &map, p->err);
    if (status != FL_OK)
        return status;
    *bound = map->chain;
    p->recipe.top = &map->source;
    p->unguarded = !p->batched;
    for (const fl_link *link = map->chain.links;
         link < map->chain.links + map->chain.count && status == FL_OK; link++)
        status = record(
            p, (fl_step){
                   .node = link->node, .columns = link->binding.out, .chain = &map->chain, .link = link });
    return status;
}

static fl_status add_cache(planner *p, const fl_layout *layout)
{
    fl_plan *plan = p->plan;
    if (p->input)
        return blame(p, layout->cache,
                     fl_fail(p->err, FL_ERR_JOB,
                             "the rows of %s have no fixed numbers to be kept under; remove the cache",
                             p->job->source.nodes->def->name));
    fl_chain ops = { 0 };
    fl_status status = add_ops(p, layout->cached_ops, &ops);
    if (status != FL_OK)
        return status;
    plan->cache = layout->cache;
    plan->cache_input = p->recipe.top;
    if (p->purpose == FL_TO_RUN) {
        fl_cache_identity identity = fl_cache_identity_of(p->job->source.nodes, &ops, p->recipe.top);
        status = fl_cache_stage_open(layout->cache->params, p->recipe.top, &identity, &plan->environment,
                                     &plan->cache_id, &p->recipe.top, p->err);
        if (status == FL_OK)
            profile_top(p, FL_STAGE_CACHE, layout->cache);
    }
    return status == FL_OK ? record(p, (fl_step){ .node = layout->cache }) : blame(p, layout->cache, status);
}

/* Substitutes come from the rows that the job keeps. A shard alone does not narrow them, so ranks agree. */
static fl_status add_substitutes(planner *p)
{
    if (p->job->on_error != FL_REPLACE || p->batched || p->input)
        return FL_OK;
    return fl_substitutes_open(p->recipe.top, &p->plan->environment, &p->recipe.top, p->err);
}

/* After a cursor no other row can be asked for, so there a bad row can only be skipped. */
static fl_status add_guard(planner *p)
{
    if (p->job->on_error == FL_RAISE || !p->unguarded)
        return FL_OK;
    p->unguarded = false;
    bool replaces = p->job->on_error == FL_REPLACE && !p->input;
    if (p->job->on_error == FL_REPLACE && !replaces)
        fl_warn(&p->plan->environment, "%s",
                p->plan->feed ? "the source is read in sequence, so bad rows are skipped and not replaced"
                              : "after a stage that counts filtered rows, bad rows are skipped and "
                                "not replaced; move the ops before that stage");
    return fl_guard_open(p->recipe.top, replaces, p->plan->on_bad_row, p->arena, &p->recipe.top, p->err);
}

/* Ends the segment being built, unless it is empty, and starts one that reads from it in sequence. */
static fl_status start_segment(planner *p)
{
    if (p->is_nested)
        return fl_fail(p->err, FL_ERR_JOB,
                       "here it must read its input in sequence, which it cannot do inside another source; "
                       "move it to the outer job");
    fl_status status = add_guard(p);
    if (status != FL_OK || p->recipe.top == p->bottom)
        return status;
    fl_plan *plan = p->plan;
    fl_segment *segment;
    status = fl_segment_create(&p->recipe, p->input, &plan->workshop, p->arena, &segment, p->err);
    if (status == FL_OK)
        status = fl_given_open(&p->recipe.top->schema, p->arena, &p->bottom, p->err);
    if (status != FL_OK)
        return status;
    segment->cycle = p->input ? NULL : p->cycle;
    segment->fills_cache = plan->cache != NULL;
    segment->upstream = plan->last_segment;
    plan->last_segment = segment;
    p->leaves_gaps |= p->recipe.top->has_gaps;
    p->input = &segment->cursor;
    p->recipe = (fl_recipe){ p->bottom };
    return FL_OK;
}

static bool is_endless(const fl_node *node)
{
    return node->def == &fl_stage_repeat && ((const fl_count_params *)node->params)->count < 0;
}

static fl_status check_depth(const planner *p, fl_status status)
{
    if (status == FL_OK && p->input->depth >= FL_MAX_CURSORS)
        return fl_fail(p->err, FL_ERR_JOB,
                       "at most %d such stages can follow a filter, buckets or skipped rows",
                       FL_MAX_CURSORS - 1);
    return status;
}

static fl_status count_through(planner *p, const fl_order *order, const void *state)
{
    if (p->leaves_gaps)
        p->counter = NULL;
    return p->counter ? fl_ordered_open(order, state, p->counter, p->arena, &p->counter, p->err) : FL_OK;
}

static fl_status add_cursor(planner *p, const fl_node *node)
{
    const fl_order *order = node->def->order;
    if (!order->follow && p->plan->feed)
        return fl_fail(p->err, FL_ERR_JOB, "it needs rows by number, and %s can only be read in sequence",
                       p->job->source.nodes->def->name);
    if (!order->follow)
        return fl_fail(
            p->err, FL_ERR_JOB,
            "it needs to know how many items there are, which a filter, buckets or `on_error: skip` "
            "hide here; move it before them");
    const void *state = node->params;
    fl_status status = order->bind ? order->bind(&state, NULL, &p->plan->environment, p->err) : FL_OK;
    if (status == FL_OK)
        status = start_segment(p);
    if (status == FL_OK)
        status = check_depth(p, order->follow(state, p->input, p->arena, &p->input, p->err));
    if (status == FL_OK)
        status = count_through(p, order, state);
    return status == FL_OK ? record(p, (fl_step){ .node = node, .sequential = true }) : status;
}

static void note_share(planner *p, const fl_node *node, fl_share share)
{
    fl_plan *plan = p->plan;
    if (p->shards > 1 && share.count > 1)
        fl_warn(&plan->environment,
                "%s: %s divides rows that are one shard's already, so the ranks may leave most of them out",
                node->where, node->def->name);
    p->shards = fl_count_multiply(FL_MAX(p->shards, 1), share.count);
    plan->shards = FL_MAX(plan->shards, p->shards);
    plan->shard_id = share.count > 1 ? share.id : plan->shard_id;
    plan->has_shard = true;
    plan->has_nested_shards |= p->is_nested && share.count > 1;
}

static fl_status add_arithmetic(planner *p, const fl_node *node)
{
    const fl_order *order = node->def->order;
    if (order->placement == FL_BEFORE_SHUFFLE && p->shards > 0)
        return fl_fail(p->err, FL_ERR_JOB,
                       "it would pick from one shard's rows; move it to the start of the stages, where it "
                       "goes before the shard");
    const void *state = node->params;
    fl_status status =
        order->bind ? order->bind(&state, p->recipe.top, &p->plan->environment, p->err) : FL_OK;
    if (status != FL_OK)
        return status;
    if (order->scatters && p->recipe.top->in_blocks && !p->plan->cache)
        fl_warn(&p->plan->environment,
                "%s: %s may read compressed files at random, which is slow; decompress them, or add a cache",
                node->where, node->def->name);
    if (order->share)
        note_share(p, node, order->share(state));
    status = fl_ordered_open(order, state, p->recipe.top, p->arena, &p->recipe.top, p->err);
    fl_step step = { .node = node, .ordered = (fl_ordered *)p->recipe.top };
    if (status == FL_OK && order->counts_rows && !order->share)
        status = add_substitutes(p);
    if (status == FL_OK && node->def == &fl_stage_shard &&
        ((const fl_shard_params *)node->params)->with_valid) {
        status = fl_with_valid_open(p->recipe.top, p->arena, &p->recipe.top, p->err);
        step.columns = status == FL_OK ? p->recipe.top->schema : step.columns;
    }
    if (is_endless(node))
        p->cycle = step.ordered;
    return status == FL_OK ? record(p, step) : status;
}

/* With an output, `shard: auto` picks no rows: the ranks are dealt the files of a single process. */
static bool shares_output(const planner *p, const fl_node *node)
{
    return ((const fl_job_params *)p->plan->job.params)->output.count > 0 && fl_is_automatic_shard(node);
}

static fl_status share_output(planner *p, const fl_shard_params *shard)
{
    if (p->is_nested || p->ranks.count > 0)
        return fl_fail(p->err, FL_ERR_JOB, "a job with an output has only one, in the outermost job");
    if (shard->machine_local || shard->with_valid)
        return fl_fail(
            p->err, FL_ERR_JOB,
            "ranks share an output by files, with no padding; remove machine_local and with_valid");
    p->plan->has_shard = true;
    return fl_ranks_of(&p->plan->environment, &p->ranks, p->err);
}

static fl_status add_order(planner *p, const fl_stage *stage)
{
    const fl_order *order = stage->node.def->order;
    if (shares_output(p, &stage->node))
        return share_output(p, stage->node.params);
    if (p->has_endless_repeat && is_endless(&stage->node))
        return fl_fail(p->err, FL_ERR_JOB, "only one repeat can be endless; give this one a count");
    p->has_endless_repeat |= is_endless(&stage->node);
    /* Written before any op, `take` and `skip` count positions, and so stay arithmetic. */
    fl_status status =
        order->counts_rows && stage->follows_op && p->job->on_error == FL_SKIP ? add_guard(p) : FL_OK;
    if (status != FL_OK)
        return status;
    bool is_sequential = p->input || (order->counts_rows && p->recipe.top->has_gaps);
    status = is_sequential ? add_cursor(p, &stage->node) : add_arithmetic(p, &stage->node);
    /* So many of an endless supply are as many on every rank. */
    if (stage->node.def == &fl_stage_take && ((const fl_count_params *)stage->node.params)->count > 0) {
        p->leaves_gaps &= !p->never_ends;
        p->never_ends = false;
    }
    p->never_ends |= is_endless(&stage->node);
    return status;
}

static fl_status add_batch(planner *p, const fl_node *node)
{
    fl_batcher *batcher;
    fl_status status = fl_batcher_create(node, &p->recipe.top->schema, p->arena, &batcher, p->err);
    if (status == FL_OK)
        status = add_guard(p);
    if (status == FL_OK && (batcher->buckets || p->recipe.top->has_gaps || (p->input && p->recipe.batcher)))
        status = start_segment(p);
    if (status == FL_OK && batcher->buckets)
        status =
            check_depth(p, fl_bucket_cursor_create(batcher->buckets, p->input, p->arena, &p->input, p->err));
    if (status != FL_OK)
        return status;
    p->recipe = (fl_recipe){ fl_batcher_attach(batcher, p->recipe.top), batcher };
    p->batched = true;
    p->leaves_gaps |= batcher->buckets != NULL;
    status = count_through(p, batcher->ordered.order, batcher->ordered.state);
    fl_step step = { .node = node,
                     .columns = p->recipe.top->schema,
                     .ordered = &batcher->ordered,
                     .sequential = p->input != NULL };
    return status == FL_OK ? record(p, step) : status;
}

static fl_status add_stage(planner *p, const fl_stage *stage)
{
    if (!stage->node.def)
        return add_ops(p, stage->ops, &(fl_chain){ 0 });
    return blame(p, &stage->node,
                 stage->node.def->role == FL_ROLE_BATCH ? add_batch(p, &stage->node) : add_order(p, stage));
}

static fl_status add_stages(planner *p)
{
    fl_layout layout;
    if (p->is_nested && p->job->output.count > 0)
        return blame(p, p->job->output.nodes,
                     fl_fail(p->err, FL_ERR_JOB, "only the outermost job has an output; remove this one"));
    fl_status status = fl_layout_check(p->job, p->err);
    if (status == FL_OK)
        status = open_reader(p);
    if (status == FL_OK)
        status = fl_layout_of(p->job, p->recipe.top->most_per_epoch, p->arena, &layout, p->err);
    if (status == FL_OK)
        status = fl_sharing_confine(&layout, p->job->source.nodes, p->recipe.top->varies,
                                    &p->plan->environment, p->err);
    if (status == FL_OK && layout.cache)
        status = add_cache(p, &layout);
    if (status == FL_OK)
        status = add_substitutes(p);
    for (int i = 0; status == FL_OK && i < layout.count; i++)
        status = add_stage(p, &layout.stages[i]);
    return status == FL_OK ? add_guard(p) : status;
}

static fl_status add_output(planner *p)
{
    fl_sink_request request = { p->purpose, p->ranks, p->input != NULL, p->never_ends };
    request.ranks.count = FL_MAX(request.ranks.count, 1);
    fl_step step = { .node = p->job->output.nodes };
    fl_status status = blame(p, step.node, fl_sink_open(p->plan, &request, &p->recipe.top, p->err));
    return status == FL_OK ? record(p, step) : status;
}

fl_status fl_plan_lay_out(fl_plan *plan, fl_purpose purpose, fl_error *err)
{
    planner p = { plan, purpose, &plan->environment.arena, err, plan->job.params };
    fl_status status = add_stages(&p);
    if (status == FL_OK && p.job->output.count > 0)
        status = add_output(&p);
    if (status != FL_OK)
        return status;
    plan->schema = p.recipe.top->schema;
    plan->whole = p.input || p.recipe.top->has_gaps ? NULL : p.recipe.top;
    plan->counter = plan->feed && !p.recipe.top->has_gaps ? p.counter : plan->whole;
    /* Counting the rows that will be skipped too is near enough for an output's progress. */
    if (plan->sink && !p.input)
        plan->counter = p.recipe.top;
    int64_t items = 1;
    if (plan->whole)
        status = fl_source_reach(plan->whole, 1, &items, err);
    if (items == 0 && !plan->sink)
        fl_warn(&plan->environment,
                "an epoch of this job is empty; check its source, and any shard, skip or drop_remainder");
    if (status == FL_OK)
        status = start_segment(&p);
    plan->output = p.input;
    if (status == FL_OK)
        fl_sharing_warn(plan, p.leaves_gaps);
    return status;
}
