#include "pipeline/plan/layout.h"

#include <string.h>

#include "model/order.h"
#include "pipeline/packing/packer.h"
#include "pipeline/stages/stages.h"

const fl_node *fl_layout_cache(const fl_job_params *job)
{
    for (int i = job->stages.count - 1; i >= 0; i--)
        if (job->stages.nodes[i].def->role == FL_ROLE_CACHE)
            return &job->stages.nodes[i];
    return NULL;
}

/* Why a cache cannot follow the node itself; NULL if it can. */
static const char *objection_to(const fl_node *node, bool is_nested)
{
    const fl_def *def = node->def;
    if (def->random)
        return "is random, so every epoch would repeat the first";
    if (def->observes)
        return "would not see the rows that the cache serves";
    if (def->is_composite)
        return "makes its rows from several";
    if (def->drops || def->regroup || (def->role == FL_ROLE_ORDER && is_nested))
        return "changes which rows go together";
    if (def->role == FL_ROLE_CACHE)
        return "is a cache already";
    if (def->role == FL_ROLE_JOB)
        return ((const fl_job_params *)node->params)->on_error == FL_RAISE ? NULL : "has its own on_error";
    if (def->role == FL_ROLE_SOURCE && fl_node_function(node) && def->may_read_in_sequence)
        return "gives its rows in sequence, with no fixed numbers";
    bool has_version = def->declared_version ? def->declared_version(node->params) != NULL : def->version > 0;
    return has_version || def->role == FL_ROLE_ENTRY
               ? NULL
               : "declares no version, so a change to it would go unnoticed";
}

static const char *way_out(const fl_def *def)
{
    if (def->role == FL_ROLE_CACHE)
        return "keep one of them";
    if (def->is_composite)
        return "put a cache in each of its jobs";
    if (def->role == FL_ROLE_SOURCE)
        return def->declared_version ? "give it a `version`" : "use a source that gives rows by number";
    return def->declared_version ? "move the cache before it, or give it a `version`"
                                 : "move the cache before it";
}

static fl_obstacle obstacle_in(const fl_node *node, bool is_nested)
{
    const char *objection = objection_to(node, is_nested);
    fl_obstacle found = { objection ? node : NULL, objection };
    for (const fl_param *param = node->def->params; param && param->name; param++) {
        fl_nodes children = fl_node_children(node, param);
        for (int i = 0; i < children.count && !found.node; i++)
            found = obstacle_in(&children.nodes[i], true);
    }
    return found;
}

fl_obstacle fl_layout_obstacle(const fl_job_params *job, int end, int on_error)
{
    fl_obstacle found = obstacle_in(job->source.nodes, false);
    const fl_node *counter = NULL;
    bool after_op = false;
    for (int i = 0; i < end && !found.node; i++) {
        const fl_node *node = &job->stages.nodes[i];
        found = obstacle_in(node, false);
        if (!found.node && node->def->role == FL_ROLE_OP && counter)
            found = (fl_obstacle){ node, "may skip rows that a stage before it has counted", counter };
        after_op |= node->def->role == FL_ROLE_OP;
        if (after_op && on_error == FL_SKIP && node->def->order && node->def->order->counts_rows &&
            !node->def->order->placement)
            counter = node;
    }
    return found;
}

fl_status fl_layout_check(const fl_job_params *job, fl_error *err)
{
    const fl_node *cache = fl_layout_cache(job);
    if (!cache)
        return FL_OK;
    fl_obstacle found = fl_layout_obstacle(job, (int)(cache - job->stages.nodes), job->on_error);
    if (!found.node)
        return FL_OK;
    if (found.counter)
        fl_error_set(err,
                     "with `on_error: skip` it would change which rows %s counts; move that after the cache",
                     fl_node_mention(found.counter).message);
    else
        fl_error_set(err, "it cannot follow %s, which %s; %s", fl_node_mention(found.node).message,
                     found.objection, fl_advice(way_out(found.node->def)).message);
    fl_node_blame(cache, err);
    return FL_ERR_JOB;
}

static void append(fl_layout *layout, fl_node *node, int ops_before)
{
    fl_stage *last = layout->count > 0 ? &layout->stages[layout->count - 1] : NULL;
    if (node->def->role != FL_ROLE_OP)
        layout->stages[layout->count++] = (fl_stage){ .node = *node, .ops_before = ops_before };
    else if (last && !last->node.def)
        last->ops.count++;
    else
        layout->stages[layout->count++] = (fl_stage){ .ops = { 1, node }, .ops_before = ops_before - 1 };
}

/* The stages that pick the source's rows go around the job's shuffle, unless another order comes first. */
static fl_placement placement_of(const fl_job_params *job, const fl_node *node)
{
    for (const fl_node *earlier = job->stages.nodes; node->def->order && earlier < node; earlier++)
        if (earlier->def->regroup || (earlier->def->order && !earlier->def->order->placement))
            return FL_AS_WRITTEN;
    return node->def->order ? node->def->order->placement : FL_AS_WRITTEN;
}

static void append_placed(fl_layout *layout, const fl_job_params *job, fl_placement placement,
                          fl_nodes followed_by)
{
    for (int i = 0, ops = 0; i < job->stages.count; i++) {
        ops += job->stages.nodes[i].def->role == FL_ROLE_OP;
        if (placement_of(job, &job->stages.nodes[i]) == placement) {
            append(layout, &job->stages.nodes[i], ops);
            layout->stages[layout->count - 1].is_moved = true;
        }
    }
    if (followed_by.count > 0)
        append(layout, followed_by.nodes, 0);
}

bool fl_packs_for_all_ranks(const fl_node *node)
{
    return node->def && node->def->packs && !((const fl_pack_params *)node->params)->within_shard;
}

/* Ranks get equal numbers of packed rows only by dealing those. So a shard follows `pack`, and its shuffle.
 */
static void deal_packed_rows(fl_layout *layout)
{
    fl_stage *stages = layout->stages;
    int last = layout->count - 1;
    while (last >= 0 && !fl_packs_for_all_ranks(&stages[last].node))
        last--;
    int pack = last;
    while (last >= 0 && last + 1 < layout->count && fl_node_order(&stages[last + 1].node) &&
           fl_node_order(&stages[last + 1].node)->unshuffled)
        last++;
    for (int i = pack - 1; i >= 0; i--) {
        fl_stage shard = stages[i];
        if (!fl_node_order(&shard.node) || !fl_node_order(&shard.node)->is_the_shard)
            continue;
        shard.ops_before = stages[last].ops_before;
        memmove(stages + i, stages + i + 1, (size_t)(last - i) * sizeof *stages);
        stages[last--] = shard;
    }
}

fl_status fl_layout_of(const fl_job_params *job, int64_t most_per_epoch, fl_arena *arena, fl_layout *out,
                       fl_error *err)
{
    size_t written = (size_t)job->stages.count;
    fl_count_params *cap = fl_arena_new(arena, 1, sizeof *cap);
    *out = (fl_layout){
        .cached_ops.nodes = fl_arena_new(arena, written, sizeof(fl_node)),
        .cache = fl_layout_cache(job),
        .stages = fl_arena_new(arena, written + 3, sizeof(fl_stage)),
    };
    if (!cap || !out->cached_ops.nodes || !out->stages)
        return fl_fail_memory(err);
    append_placed(out, job, FL_BEFORE_SHUFFLE, job->shuffle);
    append_placed(out, job, FL_BEFORE_SHARD, job->shard);
    cap->count = most_per_epoch;
    if (most_per_epoch > 0)
        append(out, &(fl_node){ &fl_stage_take, cap, .where = "the schema's numRows" }, 0);

    /* Ops are copied side by side, so those around a stage that has moved still make one run. */
    fl_node *ops = out->ops = out->cached_ops.nodes;
    int op_count = 0;
    for (int i = 0; i < job->stages.count; i++) {
        fl_node *node = &job->stages.nodes[i];
        bool is_op = node->def->role == FL_ROLE_OP;
        if (is_op)
            ops[op_count++] = *node;
        if (is_op && out->cache && node < out->cache)
            out->cached_ops.count++;
        else if (node != out->cache && placement_of(job, node) == FL_AS_WRITTEN)
            append(out, is_op ? &ops[op_count - 1] : node, op_count);
    }
    out->op_count = op_count;
    deal_packed_rows(out);
    return FL_OK;
}

bool fl_layout_counts_in_sequence(const fl_job_params *job)
{
    const fl_node *source = job->source.nodes;
    bool is_sequential = source->def->may_read_in_sequence, has_gaps = false;
    fl_nodes parts = fl_node_jobs(source);
    for (int i = 0; i < parts.count; i++)
        is_sequential |= fl_layout_counts_in_sequence(parts.nodes[i].params);
    for (int i = 0; i < job->stages.count; i++) {
        const fl_def *def = job->stages.nodes[i].def;
        bool counts = def->regroup || (def->order && def->order->counts_rows && !def->order->placement);
        is_sequential |= def->may_read_in_sequence || (has_gaps && counts);
        has_gaps |= def->drops;
    }
    return is_sequential;
}
