#include "pipeline/plan/sharing.h"

#include <inttypes.h>

#include "core/launcher.h"
#include "pipeline/stages/shard.h"
#include "pipeline/stages/stages.h"

static bool is_machine_local(const fl_node *node)
{
    return node->def == &fl_stage_shard && ((const fl_shard_params *)node->params)->machine_local;
}

static fl_status refuse_after(const fl_node *node, fl_error *err)
{
    return fl_fail(err, FL_ERR_JOB,
                   "with machine_local it cannot follow %s (%s), which would give each machine other rows in "
                   "each epoch; only a shuffle right before the shard may do that",
                   node->def->name, node->where);
}

static fl_status confine(fl_stage *first, const fl_stage *shard, fl_environment *environment, fl_error *err)
{
    fl_node *shuffle = NULL;
    for (fl_stage *stage = first; stage < shard; stage++) {
        const fl_def *def = stage->node.def;
        if (def && !shuffle && def == &fl_stage_shuffle)
            shuffle = &stage->node;
        else if (def && (shuffle || def == &fl_stage_repeat || (def->order && def->order->varies)))
            return refuse_after(&stage->node, err);
    }
    fl_shard_params resolved = *(const fl_shard_params *)shard->node.params;
    fl_status status = fl_shard_resolve(&resolved, environment, err);
    if (status != FL_OK || !shuffle)
        return status;
    fl_shuffle_params *confined = fl_arena_new(&environment->arena, 1, sizeof *confined);
    if (!confined)
        return fl_fail_memory(err);
    *confined = *(const fl_shuffle_params *)shuffle->params;
    confined->machines = resolved.num_machines;
    shuffle->params = confined;
    return FL_OK;
}

fl_status fl_sharing_confine(fl_layout *layout, const fl_node *source, bool source_varies,
                             fl_environment *environment, fl_error *err)
{
    for (const fl_stage *stage = layout->stages; stage < layout->stages + layout->count; stage++) {
        if (!is_machine_local(&stage->node))
            continue;
        fl_status status =
            source_varies ? refuse_after(source, err) : confine(layout->stages, stage, environment, err);
        if (status != FL_OK) {
            fl_node_blame(&stage->node, err);
            return status;
        }
    }
    return FL_OK;
}

int64_t fl_sharing_shards_before(const fl_source *reader, const fl_environment *environment)
{
    fl_ranks ranks;
    if (reader->batched)
        return reader->batched->shards;
    return fl_ranks_of(environment, &ranks, NULL) == FL_OK ? ranks.count : 1;
}

void fl_sharing_warn(fl_plan *plan, bool leaves_gaps)
{
    if (plan->shards > 1 && leaves_gaps)
        fl_warn(
            &plan->environment,
            "skipped rows, a filter or buckets leave the shards unequal, so ranks that wait for each "
            "other may hang; use `on_error: replace` for bad rows, or end the stages with repeat and take");
    /* A source that is read in sequence cannot be sharded, and must divide its rows itself. */
    fl_ranks ranks;
    if (!plan->has_shard && !plan->feed && fl_ranks_of(&plan->environment, &ranks, NULL) == FL_OK &&
        ranks.count > 1)
        fl_warn(&plan->environment,
                "%s has started %" PRId64 " ranks and the job has no shard, so each will get the same data; "
                "add `shard: auto`, or `shard: {num_shards: 1, shard_id: 0}` if that is intended",
                ranks.launcher, ranks.count);
}
