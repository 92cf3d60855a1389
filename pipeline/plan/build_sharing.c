/* What the planner checks and arranges for a job that several ranks run. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "pipeline/plan/builder.h"

static fl_status refuse_after(const fl_node *node, fl_error *err)
{
    return fl_fail(err, FL_ERR_JOB,
                   "with machine_local it cannot follow %s, which would give each machine other rows in "
                   "each epoch; only a shuffle right before the shard may do that",
                   fl_node_mention(node).message);
}

static fl_status confine(fl_builder *b, const fl_stage *shard)
{
    if (b->sources.top->varies)
        return refuse_after(b->job->source.nodes, b->err);
    fl_node *shuffle = NULL;
    for (fl_stage *stage = b->layout.stages; stage < shard; stage++) {
        const fl_order *order = fl_node_order(&stage->node);
        if (order && !shuffle && order->confine)
            shuffle = &stage->node;
        else if ((stage->node.def && shuffle) || (order && (order->makes_passes || order->varies)))
            return refuse_after(&stage->node, b->err);
    }
    /* If the shard is wrong, it says so when it is bound. */
    int64_t machines =
        shard->node.def->order->foresee_share(shard->node.params, &b->plan->environment).machines;
    if (shuffle && !(shuffle->params = shuffle->def->order->confine(shuffle->params, machines, b->arena)))
        return fl_fail_memory(b->err);
    return FL_OK;
}

fl_status fl_build_confine(fl_builder *b)
{
    fl_status status = FL_OK;
    for (const fl_stage *stage = b->layout.stages;
         stage < b->layout.stages + b->layout.count && status == FL_OK; stage++)
        if (fl_written_share(&stage->node).is_machine_local)
            status = fl_build_blame(b, &stage->node, confine(b, stage));
    return status;
}

static fl_status compare_seeds(fl_plan *plan, const fl_source *subject, bool is_shuffled, fl_error *err)
{
    fl_hash about = { 0 }, seeds = plan->split_seeds;
    bool is_split = !fl_hash_equal(seeds, (fl_hash){ 0 });
    if (plan->purpose != FL_TO_RUN || plan->choices || plan->errand || (!is_shuffled && !is_split))
        return FL_OK;
    char name[PATH_MAX];
    fl_source_name(subject, name, sizeof name);
    fl_hash_text(&about, name);
    fl_hash_number(&about, 2 * is_shuffled + is_split);
    fl_hash_number(&seeds, is_shuffled ? (int64_t)plan->environment.order_seed : 0);
    return fl_agree(&plan->ranks, about, seeds, &plan->agreement, err);
}

static fl_status refuse_second_share(fl_error *err)
{
    return fl_fail(err, FL_ERR_JOB,
                   "these rows are this rank's shard already, so dividing them again would leave most of "
                   "them out; keep one of the two");
}

fl_status fl_build_note_dealt(fl_builder *b)
{
    fl_plan *plan = b->plan;
    plan->is_dealt_by_program = true;
    if (plan->ranks.count < 2)
        return FL_OK;
    if (b->share.count == plan->ranks.count)
        return refuse_second_share(b->err);
    b->share = (fl_share){ plan->ranks.count, plan->ranks.rank, .is_automatic = true };
    return FL_OK;
}

fl_status fl_build_note_share(fl_builder *b, const fl_node *node, fl_share share)
{
    fl_plan *plan = b->plan;
    plan->has_shard = true;
    b->shards = fl_count_multiply(FL_MAX(b->shards, 1), share.count);
    plan->shards = FL_MAX(plan->shards, b->shards);
    if (share.count < 2)
        return FL_OK;
    fl_share earlier = b->share;
    if (earlier.count == share.count && earlier.id == share.id &&
        (earlier.is_automatic || share.is_automatic))
        return refuse_second_share(b->err);
    if (earlier.count > 1)
        fl_warn(&plan->environment,
                "%s divides rows that are one shard's already, so the ranks may leave most of them out",
                fl_node_subject(node).message);
    b->share = share;
    plan->has_nested_shards |= b->is_nested;
    plan->shard_id = share.id;
    plan->has_equal_shard |= !share.uneven;
    plan->must_be_equal |= !share.uneven && share.is_automatic && !plan->choices;
    if (plan->ranks.count != share.count) /* They are several groups, each of which may have its own seed. */
        return FL_OK;
    return compare_seeds(plan, b->sources.top, b->sources.top->varies || share.shuffles, b->err);
}

static fl_phrase remedy_for(const fl_plan *plan, const char *cause)
{
    if (plan->filter_obstacle)
        return fl_phrase_of("filter by a %s of labels, which is done before the shard (this filter %s), or ",
                            fl_advice("`column`").message, plan->filter_obstacle);
    if (strstr(cause, "on_error"))
        return fl_phrase_of("use %s for bad rows, or ", fl_advice("`on_error: replace`").message);
    bool follows_shard = strstr(cause, "filter") && plan->has_equal_shard;
    return fl_phrase_of("%s", follows_shard ? "filter by labels before the shard, or " : "");
}

static fl_status check_equal(fl_plan *plan, const char *cause, fl_error *err)
{
    fl_error problem;
    fl_error_set(
        &problem,
        "`%s` leaves the shards unequal, so ranks that wait for each other may hang; %send the stages "
        "with repeat and take%s",
        fl_advice(cause).message, remedy_for(plan, cause).text,
        fl_advice(plan->has_equal_shard ? "; if unequal is meant, say `remainder: exact`" : "").message);
    if (plan->must_be_equal)
        return fl_fail(err, FL_ERR_JOB, "%s", problem.message);
    fl_warn(&plan->environment, "%s", problem.message);
    return FL_OK;
}

fl_status fl_build_check_ranks(const fl_builder *b)
{
    fl_plan *plan = b->plan;
    /* A generator with no shard after it must divide its rows itself. */
    bool may_divide_itself = plan->has_feed && !plan->has_shard && plan->shards > 1;
    if (b->uneven_by && !b->never_ends && !plan->environment.writing &&
        (plan->has_equal_shard || may_divide_itself))
        return check_equal(plan, b->uneven_by, b->err);
    if (!plan->has_shard && !plan->has_feed && !plan->is_dealt_by_program && plan->ranks.count > 1)
        fl_warn(&plan->environment,
                "%s has started %" PRId64 " ranks and the job has no shard, so each will get the same data; "
                "add `shard: auto`, or `shard: {num_shards: 1, shard_id: 0}` if that is intended",
                plan->ranks.launcher, plan->ranks.count);
    return FL_OK;
}
