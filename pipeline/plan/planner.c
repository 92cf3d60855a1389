#include "pipeline/plan/planner.h"

#include "pipeline/batching/buckets.h"
#include "pipeline/plan/early_tests.h"
#include "pipeline/plan/fingerprint.h"
#include "pipeline/plan/inputs.h"
#include "pipeline/plan/layout.h"
#include "pipeline/plan/sharing.h"
#include "pipeline/plan/valid_column.h"
#include "pipeline/sink/sink.h"
#include "pipeline/stages/cache.h"
#include "pipeline/stages/given.h"
#include "pipeline/stages/kept.h"
#include "pipeline/stages/map.h"
#include "pipeline/stages/on_error.h"
#include "pipeline/stages/shard.h"
#include "pipeline/stages/stages.h"
#include "pipeline/stages/stand_in_cursor.h"

typedef struct planner {
    fl_plan *plan;
    fl_arena *arena;
    fl_error *err;
    const fl_job_params *job;
    bool is_nested;      /* A job inside a source such as concat, which must stay a source itself. */
    bool is_dealt_later; /* An outer job shards or splits its rows, and wants them without gaps. */
    fl_layout layout;
    fl_schema read;  /* The columns before any op. */
    int applied_ops; /* How many of the layout's. */

    fl_recipe recipe;   /* Of the segment being built. */
    fl_cursor *input;   /* Of that segment; NULL in the first. */
    fl_source *bottom;  /* Its top while nothing has been added to it. */
    fl_source *counter; /* After a sequential reader: only asked for its length. NULL once that is unknown. */
    bool unguarded;     /* A bad row could reach the top without `on_error` having seen it. */
    bool batched, leaves_gaps, has_endless_repeat, never_ends;
    bool took_from_endless, is_reshuffled;
    fl_cursor *stand_ins;    /* The latest such cursor. */
    const fl_ordered *cycle; /* That repeat, if it is in the first segment. */
    int64_t shards;          /* 0 until there is a shard stage, which may turn out to be the only shard. */
    fl_share share;          /* The latest with several ranks. */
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

static fl_status open_nested_jobs(planner *p, const fl_node *node, fl_source ***out)
{
    fl_nodes jobs = { 0 };
    for (const fl_param *param = node->def->params; param && param->name; param++)
        if (param->kind == FL_KIND_JOBS)
            jobs = fl_node_children(node, param);
    *out = fl_arena_new(p->arena, (size_t)jobs.count + 1, sizeof **out);
    fl_status status = *out ? FL_OK : fl_fail_memory(p->err);
    for (int i = 0; i < jobs.count && status == FL_OK; i++) {
        planner nested = { p->plan,
                           p->arena,
                           p->err,
                           jobs.nodes[i].params,
                           .is_nested = true,
                           .is_dealt_later = p->is_dealt_later || fl_early_wants_no_gaps(p->job, p->plan) };
        if (nested.job->seed != 0 || nested.job->engine_seed != 0)
            return fl_fail(p->err, FL_ERR_JOB, "%s: only the outermost job has a seed; remove this one",
                           fl_node_subject(&jobs.nodes[i]).message);
        status = add_stages(&nested);
        (*out)[i] = nested.recipe.top;
        p->share = nested.share.count > 1 ? nested.share : p->share;
    }
    return status;
}

/* It might divide its rows among the ranks unseen, and then the one that writes would have only its own. */
static fl_status refuse_gathering(const planner *p)
{
    return fl_fail(p->err, FL_ERR_JOB,
                   "one rank would write this output, and a generator may give it only that rank's rows; "
                   "give each rank a path of its own and no shard, or use a source whose rows have numbers");
}

static fl_status add_feed(planner *p)
{
    if (p->is_nested)
        return fl_fail(p->err, FL_ERR_JOB,
                       "it can only be read in sequence, so it cannot be inside another source");
    fl_plan *plan = p->plan;
    if (plan->is_gathered && !p->recipe.top->sequential->runs_jobs)
        return refuse_gathering(p);
    int64_t items = FL_ENDLESS;
    fl_status status = fl_source_reach(p->recipe.top, FL_ENDLESS, &items, p->err);
    p->counter = items == FL_ENDLESS ? NULL : p->recipe.top;
    plan->shards = fl_sharing_shards_before(p->recipe.top, &plan->environment);
    p->leaves_gaps = plan->environment.enclosure->unevens != NULL;
    /* One rank's state serves the others, and a stream cannot be planned again for a state's seed. */
    if (!plan->choices && (plan->shards > 1 || fl_source_is_read_once(p->recipe.top)))
        plan->environment.order_seed = (uint64_t)p->job->seed;
    if (status == FL_OK)
        status = fl_feed_create(p->recipe.top, &plan->shared, p->arena, &plan->feed, p->err);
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
    status = jobs[0] ? node->def->open(node->params, jobs, &p->plan->environment, &p->recipe.top, p->err)
                     : fl_plan_open_reader(p->plan, node, jobs, &p->recipe.top, p->err);
    if (status == FL_OK)
        profile_top(p, p->recipe.top->sequential ? FL_STAGE_SERIAL_READER : FL_STAGE_READER, node);
    if (status == FL_OK && node->with_index && !p->recipe.top->sequential)
        status = fl_with_index_open(p->recipe.top, p->arena, &p->recipe.top, p->err);
    if (status == FL_OK)
        status = fl_source_trace_columns(p->recipe.top, p->arena, p->err);
    p->plan->reader = p->recipe.top;
    if (status == FL_OK && p->recipe.top->sequential)
        status = add_feed(p);
    if (status == FL_OK && node->with_index && p->input)
        status = fl_with_index_open(p->recipe.top, p->arena, &p->recipe.top, p->err);
    if (status == FL_OK && node->with_index && p->input)
        status = fl_source_trace_columns(p->recipe.top, p->arena, p->err);
    if (status != FL_OK)
        return blame(p, node, status);
    p->unguarded = true;
    p->read = p->recipe.top->schema;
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
    p->applied_ops += ops.count;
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
    if (plan->purpose == FL_TO_RUN) {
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

static fl_status start_segment(planner *p);

static fl_status check_depth(const planner *p, fl_status status)
{
    if (status == FL_OK && p->input->depth >= FL_MAX_CURSORS)
        return fl_fail(p->err, FL_ERR_JOB,
                       "at most %d such stages can follow a filter, buckets or skipped rows",
                       FL_MAX_CURSORS - 1);
    return status;
}

/* After a cursor no other row can be asked for, so there a neighbour stands in for a bad one. */
static fl_status add_guard(planner *p)
{
    if (p->job->on_error == FL_RAISE || !p->unguarded)
        return FL_OK;
    p->unguarded = false;
    fl_remedy remedy = p->job->on_error == FL_SKIP ? FL_LEAVE_GAP
                       : p->input                  ? FL_LEAVE_VACANCY
                                                   : FL_ASK_AGAIN;
    fl_status status =
        fl_guard_open(p->recipe.top, remedy, p->plan->on_bad_row, p->arena, &p->recipe.top, p->err);
    if (status != FL_OK || remedy != FL_LEAVE_VACANCY)
        return status;
    status = start_segment(p);
    if (status == FL_OK)
        status = check_depth(p, fl_stand_in_cursor_create(p->input, p->arena, &p->input, p->err));
    if (status == FL_OK)
        p->plan->stand_in_depths |= 1U << p->input->depth;
    p->stand_ins = p->input;
    return status;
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
    status = fl_segment_create(&p->recipe, p->input, &plan->shared, p->arena, &segment, p->err);
    if (status == FL_OK)
        status = fl_given_open(&p->recipe.top->schema, p->arena, &p->bottom, p->err);
    if (status != FL_OK)
        return status;
    segment->cycle = p->input ? NULL : p->cycle;
    segment->fills_cache = plan->cache != NULL;
    segment->upstream = plan->last_segment;
    plan->last_segment = segment;
    p->leaves_gaps |= p->recipe.top->has_gaps;
    p->took_from_endless &= !p->recipe.top->has_gaps;
    p->input = &segment->cursor;
    p->recipe = (fl_recipe){ p->bottom };
    return FL_OK;
}

static bool is_endless(const fl_node *node)
{
    return node->def == &fl_stage_repeat && ((const fl_count_params *)node->params)->count < 0;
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

static fl_status note_share(planner *p, const fl_node *node, fl_share share)
{
    fl_plan *plan = p->plan;
    fl_status status = fl_sharing_note(plan, node, p->recipe.top, p->share, share, p->err);
    p->share = share.count > 1 ? share : p->share;
    p->shards = fl_count_multiply(FL_MAX(p->shards, 1), share.count);
    plan->shards = FL_MAX(plan->shards, p->shards);
    plan->has_nested_shards |= p->is_nested && share.count > 1;
    return status;
}

static fl_status add_ordered(planner *p, const fl_node *node, const fl_order *order, const void *state)
{
    fl_status status = fl_ordered_open(order, state, p->recipe.top, p->arena, &p->recipe.top, p->err);
    if (status != FL_OK)
        return status;
    fl_step step = { .node = node, .ordered = (fl_ordered *)p->recipe.top };
    if (order->counts_rows && !order->share)
        status = add_substitutes(p);
    if (is_endless(node))
        p->cycle = step.ordered;
    return status == FL_OK ? record(p, step) : status;
}

static fl_status add_valid_column(planner *p, const fl_stage *shard)
{
    fl_status status = fl_with_valid_open(p->recipe.top, p->arena, &p->recipe.top, p->err);
    if (status == FL_OK)
        status = fl_valid_column_place(p->layout.cached_ops, shard->ops_before, &p->read,
                                       &p->plan->environment, &p->recipe.top, p->err);
    if (status == FL_OK && !p->is_nested)
        p->plan->last_step->columns = p->recipe.top->schema;
    return status;
}

static fl_early_input early_input(planner *p)
{
    return (fl_early_input){ p->recipe.top, &p->layout, p->applied_ops, &p->plan->environment,
                             p->job->on_error == FL_RAISE ? NULL : &p->plan->on_bad_row };
}

static fl_status add_early_filter(planner *p, int op, bool for_split)
{
    fl_node *filter = &p->layout.ops[op];
    fl_early_input input = early_input(p);
    const void *state = NULL;
    const char *obstacle = "follows a stage that reads in sequence";
    fl_status status = p->input ? FL_OK : fl_early_filter(&input, op, &state, &obstacle, p->err);
    if (status != FL_OK)
        return status;
    if (!state && for_split && !p->plan->feed)
        return blame(p, filter,
                     fl_fail(p->err, FL_ERR_JOB,
                             "the split after it must know how many rows it keeps, but it %s; filter by a "
                             "`column` of labels, split first and filter each part, or split `by` a column",
                             obstacle));
    if (!state) {
        p->plan->filter_obstacle = obstacle;
        return FL_OK;
    }
    filter->is_settled = p->plan->has_early_filter = true;
    return add_ordered(p, filter, &fl_kept_order, state);
}

static fl_status add_early_filters(planner *p, int stage)
{
    const fl_layout *layout = &p->layout;
    bool is_wanted = !p->plan->choices || !p->plan->choices->leaves_filters_in_place;
    fl_status status = FL_OK;
    for (int op = p->applied_ops; is_wanted && op < layout->op_count && status == FL_OK; op++) {
        fl_early_place place = fl_early_place_of(layout, op, p->is_dealt_later, p->plan);
        if (place.stage == stage)
            status = add_early_filter(p, op, place.for_split);
    }
    return status;
}

static fl_status add_partition(planner *p, const fl_stage *stage, const void *state)
{
    const fl_node *node = &stage->node;
    const fl_order *order = node->def->order;
    fl_hash_number(&p->plan->split_seeds, order->partition->seed(node->params));
    if (!order->partition->column(node->params))
        return add_ordered(p, node, order, state);
    fl_early_input input = early_input(p);
    fl_status status = fl_early_split(&input, stage, &state, p->err);
    return status == FL_OK ? add_ordered(p, node, &fl_kept_order, state) : status;
}

static fl_status add_arithmetic(planner *p, const fl_stage *stage)
{
    const fl_node *node = &stage->node;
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
                "%s may read compressed files at random, which is slow; decompress them, or add a cache",
                fl_node_subject(node).message);
    if (order->share)
        status = note_share(p, node, order->share(state));
    if (status != FL_OK)
        return status;
    status = order->partition ? add_partition(p, stage, state) : add_ordered(p, node, order, state);
    bool marks_padding = node->def == &fl_stage_shard && ((const fl_shard_params *)node->params)->with_valid;
    return status == FL_OK && marks_padding ? add_valid_column(p, stage) : status;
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
    fl_status status = fl_ranks_of(&p->plan->environment, &p->ranks, p->err);
    if (status != FL_OK || p->ranks.count < 2)
        return status;
    if (p->plan->feed && !p->plan->reader->sequential->runs_jobs && !fl_source_is_read_once(p->plan->reader))
        return refuse_gathering(p);
    p->plan->environment.enclosure->gathers_ranks = p->plan->feed != NULL;
    return FL_OK;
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
    bool follows_op = stage->ops_before > 0 && !stage->is_moved;
    fl_status status = order->counts_rows && follows_op && p->job->on_error == FL_SKIP ? add_guard(p) : FL_OK;
    if (status != FL_OK)
        return status;
    p->is_reshuffled |= order->varies || p->recipe.top->varies;
    if (stage->node.def == &fl_stage_skip && p->is_reshuffled &&
        ((const fl_count_params *)stage->node.params)->count > 0)
        fl_warn(&p->plan->environment,
                "%s leaves out other rows in each epoch, since they are shuffled anew, so a take of the "
                "same data overlaps it; to hold rows out, use split",
                fl_node_subject(&stage->node).message);
    bool is_sequential = p->input || (order->counts_rows && p->recipe.top->has_gaps && !order->partition);
    status = is_sequential ? add_cursor(p, &stage->node) : add_arithmetic(p, stage);
    /* So many of an endless supply are as many on every rank. */
    if (stage->node.def == &fl_stage_take && ((const fl_count_params *)stage->node.params)->count > 0) {
        p->leaves_gaps &= !p->never_ends;
        p->took_from_endless |= p->never_ends;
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
    p->took_from_endless &= !batcher->buckets;
    if (p->stand_ins)
        fl_stand_in_cursor_share_rows(p->stand_ins);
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
    fl_layout *layout = &p->layout;
    if (p->is_nested && p->job->output.count > 0)
        return blame(p, p->job->output.nodes,
                     fl_fail(p->err, FL_ERR_JOB, "only the outermost job has an output; remove this one"));
    fl_status status = fl_layout_check(p->job, p->err);
    if (status == FL_OK)
        status = open_reader(p);
    if (status == FL_OK)
        status = fl_layout_of(p->job, p->recipe.top->most_per_epoch, p->arena, layout, p->err);
    if (status == FL_OK)
        status = fl_sharing_confine(layout, p->job->source.nodes, p->recipe.top->varies,
                                    &p->plan->environment, p->err);
    if (status == FL_OK && layout->cache)
        status = add_cache(p, layout);
    if (status == FL_OK)
        status = add_substitutes(p);
    for (int i = 0; status == FL_OK && i < layout->count; i++) {
        status = add_early_filters(p, i);
        if (status == FL_OK)
            status = add_stage(p, &layout->stages[i]);
    }
    return status == FL_OK ? add_guard(p) : status;
}

static fl_status add_output(planner *p)
{
    fl_sink_request request = { p->plan->purpose, p->ranks, p->input != NULL, p->never_ends };
    request.ranks.count = FL_MAX(request.ranks.count, 1);
    fl_step step = { .node = p->job->output.nodes };
    fl_status status = blame(p, step.node, fl_sink_open(p->plan, &request, &p->recipe.top, p->err));
    return status == FL_OK ? record(p, step) : status;
}

fl_status fl_plan_lay_out(fl_plan *plan, fl_error *err)
{
    planner p = { plan, &plan->environment.arena, err, plan->job.params };
    fl_status status = add_stages(&p);
    if (status == FL_OK) {
        fl_sharing_find_rank(plan);
        status = p.job->output.count > 0 ? add_output(&p) : fl_inputs_check(plan, err);
    }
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
    fl_length_facts length = { p.leaves_gaps, p.never_ends || p.took_from_endless };
    return status == FL_OK ? fl_sharing_check(plan, length, err) : status;
}
