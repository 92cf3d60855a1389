#include "pipeline/plan/sharing.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "pipeline/ranks/launcher.h"

static fl_status refuse_after(const fl_node *node, fl_error *err)
{
    return fl_fail(err, FL_ERR_JOB,
                   "with machine_local it cannot follow %s, which would give each machine other rows in "
                   "each epoch; only a shuffle right before the shard may do that",
                   fl_node_mention(node).message);
}

static fl_status confine(fl_stage *first, const fl_stage *shard, fl_environment *environment, fl_error *err)
{
    fl_node *shuffle = NULL;
    for (fl_stage *stage = first; stage < shard; stage++) {
        const fl_order *order = stage->node.def ? stage->node.def->order : NULL;
        if (order && !shuffle && order->confine)
            shuffle = &stage->node;
        else if ((stage->node.def && shuffle) || (order && (order->makes_passes || order->varies)))
            return refuse_after(&stage->node, err);
    }
    /* If the shard is wrong, it says so when it is bound. */
    int64_t machines = shard->node.def->order->foresee_share(shard->node.params, environment).machines;
    if (shuffle &&
        !(shuffle->params = shuffle->def->order->confine(shuffle->params, machines, &environment->arena)))
        return fl_fail_memory(err);
    return FL_OK;
}

fl_status fl_sharing_confine(fl_layout *layout, const fl_node *source, bool source_varies,
                             fl_environment *environment, fl_error *err)
{
    for (const fl_stage *stage = layout->stages; stage < layout->stages + layout->count; stage++) {
        if (!fl_written_share(&stage->node).is_machine_local)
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
    if (fl_source_batched(reader))
        return fl_source_batched(reader)->shards;
    return fl_ranks_of(environment, &ranks, NULL) == FL_OK ? ranks.count : 1;
}

static bool deals(const fl_node *node, const void *environment)
{
    const fl_order *order = node->def->order;
    return order && order->foresee_share && order->foresee_share(node->params, environment).count > 1;
}

bool fl_sharing_is_dealt(const fl_node *job, const fl_environment *environment)
{
    return fl_node_find(job, deals, environment) != NULL;
}

static fl_status compare_seeds(fl_plan *plan, const fl_ranks *ranks, const fl_source *subject,
                               bool is_shuffled, fl_error *err)
{
    fl_hash about = { 0 }, seeds = plan->split_seeds;
    bool is_split = !fl_hash_equal(seeds, (fl_hash){ 0 });
    if (plan->purpose != FL_TO_RUN || plan->choices || (!is_shuffled && !is_split))
        return FL_OK;
    char name[PATH_MAX];
    fl_source_name(subject, name, sizeof name);
    fl_hash_text(&about, name);
    fl_hash_number(&about, 2 * is_shuffled + is_split);
    fl_hash_number(&seeds, is_shuffled ? (int64_t)plan->environment.order_seed : 0);
    return fl_agree(ranks, about, seeds, &plan->agreement, err);
}

fl_status fl_sharing_note(fl_plan *plan, const fl_node *node, const fl_source *input, fl_share earlier,
                          fl_share share, fl_error *err)
{
    plan->has_shard = true;
    if (share.count < 2)
        return FL_OK;
    if (earlier.count == share.count && earlier.id == share.id &&
        (earlier.is_automatic || share.is_automatic))
        return fl_fail(err, FL_ERR_JOB,
                       "these rows are this rank's shard already, so dividing them again would leave most of "
                       "them out; keep one of the two");
    if (earlier.count > 1)
        fl_warn(&plan->environment,
                "%s divides rows that are one shard's already, so the ranks may leave most of them out",
                fl_node_subject(node).message);
    plan->shard_id = share.id;
    plan->has_equal_shard |= !share.uneven;
    plan->must_be_equal |= !share.uneven && share.is_automatic && !plan->choices;
    /* Otherwise the ranks are several groups, each of which may have a seed of its own. */
    fl_ranks ranks;
    bool deals_to_all = fl_ranks_of(&plan->environment, &ranks, NULL) == FL_OK && ranks.count == share.count;
    return deals_to_all ? compare_seeds(plan, &ranks, input, input->varies || share.shuffles, err) : FL_OK;
}

void fl_sharing_find_rank(fl_plan *plan)
{
    fl_ranks ranks;
    bool is_launched = fl_ranks_of(&plan->environment, &ranks, NULL) == FL_OK && ranks.count > 1;
    plan->environment.process =
        is_launched ? (fl_rank){ ranks.rank, ranks.count } : (fl_rank){ plan->shard_id, plan->shards };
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

fl_status fl_sharing_check(fl_plan *plan, const char *cause, fl_error *err)
{
    /* A generator with no shard after it must divide its rows itself. */
    bool may_divide_itself = plan->has_feed && !plan->has_shard && plan->shards > 1;
    if (cause && !plan->environment.writing && (plan->has_equal_shard || may_divide_itself))
        return check_equal(plan, cause, err);
    fl_ranks ranks;
    if (!plan->has_shard && !plan->has_feed && fl_ranks_of(&plan->environment, &ranks, NULL) == FL_OK &&
        ranks.count > 1)
        fl_warn(&plan->environment,
                "%s has started %" PRId64 " ranks and the job has no shard, so each will get the same data; "
                "add `shard: auto`, or `shard: {num_shards: 1, shard_id: 0}` if that is intended",
                ranks.launcher, ranks.count);
    return FL_OK;
}

int fl_sharing_is_unequal(const fl_plan *plan)
{
    int64_t shortest = 0, longest = 0;
    for (const fl_step *step = plan->steps; step; step = step->next) {
        const fl_ordered *stage = step->ordered;
        fl_share share = stage && stage->order->share ? stage->order->share(stage->state) : (fl_share){ 0 };
        if (share.uneven && share.count > 1) {
            int64_t rows = stage->inner_rows;
            if (rows == FL_ENDLESS &&
                (!stage->source.counted ||
                 fl_source_reach(stage->source.inner, FL_ENDLESS, &rows, NULL) != FL_OK))
                return -1;
            shortest = rows / share.count;
            /* A sampler's num_samples may stop them all before that. */
            bool is_capped = rows == FL_ENDLESS || stage->order->length(stage->state, rows) < shortest;
            longest = is_capped ? shortest : fl_divide_up(rows, share.count);
        } else if (stage && shortest != longest) {
            shortest = stage->order->length(stage->state, shortest);
            longest = stage->order->length(stage->state, longest);
        }
    }
    return shortest != longest;
}
