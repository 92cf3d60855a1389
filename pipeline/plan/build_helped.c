/* Where a job is cut, if helpers compute its rows: they run what is beneath the cut, and it the rest. */
#include "pipeline/helpers/errand.h"
#include "pipeline/helpers/inbox.h"
#include "pipeline/plan/builder.h"

#define REFUSE(b, reason, ...)                                                                               \
    fl_fail((b)->err, FL_ERR_JOB, "other processes can only compute rows by their position, and " reason,    \
            __VA_ARGS__)

static bool picks(const fl_node *node, const void *unused)
{
    return node->def->order && node->def->order->pick;
}

static bool observes(const fl_node *node, const void *unused)
{
    return node->def->observes;
}

static fl_status check_positions(const fl_builder *b)
{
    const fl_plan *plan = b->plan;
    const char *cause = b->input ? plan->sequential_by : b->sources.top->has_gaps ? b->gaps_from : NULL;
    const fl_node *node;
    if (b->job->output.count > 0)
        return fl_fail(b->err, FL_ERR_JOB,
                       "a job with an `output` is shared out by its parts, and has no helpers");
    if (b->input || b->sources.top->has_gaps)
        return REFUSE(b, "after %s only the rows before would tell which row has which; %s",
                      fl_advice(fl_phrase_of("`%s`", cause ? cause : "filter").text).message,
                      b->skips_bad_rows ? fl_advice("use `on_error: replace`").message
                                        : "write its rows as a dataset first, and read that");
    if (plan->shuffled_by == FL_BY_FILES)
        return REFUSE(b, "a shuffle by files numbers them as it reads; use %s",
                      fl_advice("`by: blocks`").message);
    if ((node = fl_node_find(&plan->job, picks, NULL)))
        return REFUSE(b, "only this process knows what the sampler %s picks; use one of feedline's own",
                      fl_node_function(node));
    if ((node = fl_node_find(&plan->job, observes, NULL)))
        return REFUSE(b, "%s must see them all in order; remove it", fl_node_mention(node).message);
    return FL_OK;
}

/*
 * Beneath the batch, each row can go to the machine that has it cached, and is then copied straight into its
 * place. Without a cache, a batch that takes more work than that is better made by the helpers too.
 */
static bool is_cut_beneath_batch(const fl_builder *b)
{
    const fl_bundled *batch = b->sources.bundled;
    if (!batch || fl_plan_may_cache(b->plan))
        return batch != NULL;
    const fl_source *source = b->sources.top;
    while (source != &batch->ordered.source && source->methods->reach == fl_ordered_reach)
        source = source->inner;
    return source == &batch->ordered.source && !fl_node_function(batch->how->node);
}

fl_status fl_build_helped(fl_builder *b)
{
    fl_plan *plan = b->plan;
    fl_status status = check_positions(b);
    if (status != FL_OK)
        return status;
    fl_bundled *batch = is_cut_beneath_batch(b) ? (fl_bundled *)b->sources.bundled : NULL;
    plan->helped_batch = batch;
    plan->helped = batch ? batch->ordered.source.inner : b->sources.top;
    fl_source *cut;
    status = (plan->errand ? fl_errand_open : fl_inbox_open)(plan, &cut, b->err);
    if (status != FL_OK)
        return status;
    if (batch && !plan->errand) {
        batch->ordered.source.inner = cut;
        b->sources.top->wants_hints = false;
    } else {
        b->sources = (fl_sources){ cut };
    }
    if ((status = fl_build_segment(b, 0)) != FL_OK)
        return status;
    b->counter = plan->whole;
    plan->rationed = (fl_segment *)b->input;
    plan->rationed->is_rationed = true;
    return FL_OK;
}
