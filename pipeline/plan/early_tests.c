#include "pipeline/plan/early_tests.h"

#include "pipeline/stages/kept.h"
#include "pipeline/stages/map.h"

static const fl_order *order_of(const fl_stage *stage)
{
    return stage->node.def ? stage->node.def->order : NULL;
}

static bool splits_by_position(const fl_node *node)
{
    const fl_order *order = node->def ? node->def->order : NULL;
    return order && order->partition && !order->partition->column(node->params);
}

/* A count of 0 unless the node deals equal parts to several ranks. */
static fl_share equal_share_of(const fl_node *node, const fl_plan *plan)
{
    const fl_environment *environment = &plan->environment;
    const fl_order *order = node->def ? node->def->order : NULL;
    if (!order || !order->foresee_share || environment->writing)
        return (fl_share){ 0 };
    fl_share share = order->foresee_share(node->params, environment);
    bool is_several =
        share.count > 1 || (share.count == 1 && plan->choices && plan->choices->filters_for_one_rank);
    return is_several && !share.uneven ? share : (fl_share){ 0 };
}

/* Whether the same rows come out if a filter moves from after the stage to before it. */
static bool lets_filter_pass(const fl_stage *stage)
{
    return !stage->node.def || (order_of(stage) && order_of(stage)->keeps_all);
}

/* Right beneath the shard, so that the order is that of a single rank, but beneath a repeat, which may not
 * end. */
static int place_beneath(const fl_layout *layout, int shard, fl_share share)
{
    int place = shard;
    for (int i = shard - 1; i >= 0 && lets_filter_pass(&layout->stages[i]); i--) {
        const fl_order *order = order_of(&layout->stages[i]);
        if (order && (order->makes_passes || share.is_machine_local))
            place = i;
    }
    return place;
}

static int stage_of_op(const fl_layout *layout, int op)
{
    int stage = 0;
    while (layout->stages[stage].node.def ||
           op >= layout->stages[stage].ops_before + layout->stages[stage].ops.count)
        stage++;
    return stage;
}

fl_early_place fl_early_place_of(const fl_layout *layout, int op, bool is_dealt_later, const fl_plan *plan)
{
    if (!layout->ops[op].def->drops)
        return (fl_early_place){ -1 };
    int own = stage_of_op(layout, op);
    for (int i = 0; i < layout->count; i++)
        if (splits_by_position(&layout->stages[i].node) && layout->stages[i].ops_before > op)
            return (fl_early_place){ FL_MIN(i, own), true };
    for (int i = own - 1; i >= 0; i--) {
        /* A shard with numbers of its own is MindSpore's, which filters what it has been dealt. */
        fl_share share = equal_share_of(&layout->stages[i].node, plan);
        if (share.is_automatic)
            return (fl_early_place){ place_beneath(layout, i, share) };
        if (!lets_filter_pass(&layout->stages[i]))
            break;
    }
    for (int i = own + 1; i < layout->count; i++)
        is_dealt_later |= equal_share_of(&layout->stages[i].node, plan).count > 0;
    return (fl_early_place){ is_dealt_later ? own : -1 };
}

bool fl_early_wants_no_gaps(const fl_job_params *job, const fl_plan *plan)
{
    bool wants = job->shard.count > 0 && equal_share_of(job->shard.nodes, plan).is_automatic;
    for (const fl_node *node = job->stages.nodes; node && node < job->stages.nodes + job->stages.count;
         node++)
        wants |= splits_by_position(node) || equal_share_of(node, plan).is_automatic;
    return wants;
}

static fl_status find_obstacle(fl_source *top, const char **obstacle, fl_error *err)
{
    int64_t rows = 0;
    *obstacle =
        top->resamples || top->schema.batch_rank > 0 ? "gets other rows or batches in each epoch" : NULL;
    fl_status status = *obstacle ? FL_OK : fl_source_reach(top, FL_ENDLESS, &rows, err);
    if (rows == FL_ENDLESS)
        *obstacle = "gets endless rows";
    return status;
}

/* The ops are bound a second time for the test. */
typedef struct trial {
    fl_environment environment;
    fl_row_test test;
    bool wanted[FL_MAX_COLUMNS];
    fl_lineage lineage; /* Of those. */
} trial;

static void report(const char *message, const void *argument)
{
    const fl_listener *listener = argument;
    if (listener->callback)
        listener->callback(message, listener->user);
}

static fl_status begin_trial(trial *self, const fl_early_input *input, int end, fl_error *err)
{
    *self = (trial){ fl_environment_aside(input->environment),
                     { input->top, self->wanted, .on_bad_row = input->on_bad_row ? report : NULL,
                       .listener = input->on_bad_row } };
    if (end <= input->applied_ops)
        return FL_OK;
    fl_map *map;
    fl_nodes ops = { end - input->applied_ops, input->layout->ops + input->applied_ops };
    fl_status status = fl_map_open(ops, input->top, &self->environment, &map, err);
    if (status == FL_OK)
        self->test.rows = &map->source;
    return status;
}

static void want(trial *self, int slot)
{
    self->wanted[slot] = true;
    fl_lineage_join(&self->lineage, self->test.rows->schema.columns[slot].lineage);
}

static fl_status finish_trial(const trial *self, const fl_early_input *input, const void **state,
                              const char **obstacle, fl_error *err)
{
    fl_status status = self->lineage.is_random
                           ? FL_OK
                           : fl_kept_create(input->top, &self->test, input->environment, state, err);
    if (status == FL_OK && !*state)
        *obstacle = "depends on random numbers";
    return status;
}

static fl_status run_filter(const void *chain, fl_row *row, fl_context *context)
{
    fl_status status = fl_chain_run(chain, row, 0, NULL, context);
    if (status < 0)
        fl_row_blame(row, &context->error);
    return status;
}

fl_status fl_early_filter(const fl_early_input *input, int op, const void **state, const char **obstacle,
                          fl_error *err)
{
    *state = NULL;
    fl_status status = find_obstacle(input->top, obstacle, err);
    if (status != FL_OK || *obstacle)
        return status;
    trial self;
    fl_chain filter;
    status = begin_trial(&self, input, op, err);
    if (status == FL_OK)
        status = fl_chain_bind(&filter, (fl_nodes){ 1, &input->layout->ops[op] }, &self.test.rows->schema,
                               NULL, &self.environment, err);
    for (int i = 0; status == FL_OK && i < filter.links->binding.in.count; i++)
        want(&self, filter.links->binding.slots[i]);
    self.test.run = run_filter;
    self.test.argument = &filter;
    if (status == FL_ERR_JOB) {
        /* Such as `valid`. If the mistake is the job's, it is found again where the op stands. */
        *obstacle = "needs a column that comes later";
        status = FL_OK;
    } else if (status == FL_OK && self.test.rows->has_gaps) {
        *obstacle = "follows something else that leaves rows out";
    } else if (status == FL_OK && self.lineage.is_bulky) {
        *obstacle = "reads images and not only labels";
    } else if (status == FL_OK) {
        status = finish_trial(&self, input, state, obstacle, err);
    }
    fl_environment_free(&self.environment);
    return status;
}

typedef struct value_test {
    const fl_node *split;
    int slot;
} value_test;

static fl_status run_split(const void *argument, fl_row *row, fl_context *context)
{
    const value_test *self = argument;
    return self->split->def->order->partition->keeps(self->split->params, &row->columns[self->slot])
               ? FL_OK
               : FL_DROPPED;
}

fl_status fl_early_split(const fl_early_input *input, const fl_stage *split, const void **state,
                         fl_error *err)
{

    const char *obstacle = NULL, *column = order_of(split)->partition->column(split->node.params);
    value_test test = { &split->node };
    trial self;
    fl_status status = begin_trial(&self, input, split->ops_before, err);
    if (status == FL_OK)
        status = fl_schema_find(&self.test.rows->schema, column, &test.slot, err);
    if (status == FL_OK)
        status = find_obstacle(input->top, &obstacle, err);
    if (status == FL_OK && !obstacle) {
        want(&self, test.slot);
        self.test.run = run_split;
        self.test.argument = &test;
        status = finish_trial(&self, input, state, &obstacle, err);
    }
    fl_environment_free(&self.environment);
    if (status == FL_OK && obstacle)
        return fl_fail(err, FL_ERR_JOB,
                       "with `by` it reads each row's '%s' once, at the start, but here it %s; move it to "
                       "the start of the stages",
                       column, obstacle);
    if (status == FL_OK && fl_kept_order.length(*state, 0) == 0)
        return fl_fail(err, FL_ERR_JOB,
                       "no value of '%s' falls in this part; raise its size, or choose another seed or a "
                       "column with more values",
                       column);
    return status;
}
