/*
 * A shard or a split must know how many rows there are, and a filter hides that. One that needs only labels
 * is therefore applied early: to every row, at planning. A split by value is decided the same way.
 */
#include "pipeline/plan/builder.h"
#include "pipeline/stages/kept.h"
#include "pipeline/stages/map.h"

static bool splits_by_position(const fl_node *node)
{
    const fl_order *order = fl_node_order(node);
    return order && order->partition && !order->partition->column(node->params);
}

/* A count of 0 unless the node deals equal parts to several ranks. */
static fl_share equal_share_of(const fl_node *node, const fl_plan *plan)
{
    const fl_environment *environment = &plan->environment;
    const fl_order *order = fl_node_order(node);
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
    return !stage->node.def || (fl_node_order(&stage->node) && fl_node_order(&stage->node)->keeps_all);
}

/* Right beneath the shard, so that the order is a single rank's, but beneath a repeat, which may not end. */
static int place_beneath(const fl_layout *layout, int shard, fl_share share)
{
    int place = shard;
    for (int i = shard - 1; i >= 0 && lets_filter_pass(&layout->stages[i]); i--) {
        const fl_order *order = fl_node_order(&layout->stages[i].node);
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

typedef struct early_place {
    int stage;      /* The one that the filter goes before; -1 if it stays where it is written. */
    bool for_split; /* Otherwise for a shard. */
} early_place;

static early_place early_place_of(const fl_layout *layout, int op, bool is_dealt_later, const fl_plan *plan)
{
    if (!layout->ops[op].def->drops)
        return (early_place){ -1 };
    int own = stage_of_op(layout, op);
    for (int i = 0; i < layout->count; i++)
        if (splits_by_position(&layout->stages[i].node) && layout->stages[i].ops_before > op)
            return (early_place){ FL_MIN(i, own), true };
    for (int i = own - 1; i >= 0; i--) {
        /* A shard with numbers of its own is MindSpore's, which filters what it has been dealt. */
        fl_share share = equal_share_of(&layout->stages[i].node, plan);
        if (share.is_automatic)
            return (early_place){ place_beneath(layout, i, share) };
        if (!lets_filter_pass(&layout->stages[i]))
            break;
    }
    /* What is dealt after `pack` is its rows, whichever documents it has had. */
    for (int i = layout->count - 1; i > own; i--)
        is_dealt_later = (is_dealt_later || equal_share_of(&layout->stages[i].node, plan).count > 0) &&
                         !fl_packs_for_all_ranks(&layout->stages[i].node);
    return (early_place){ is_dealt_later ? own : -1 };
}

bool fl_build_wants_no_gaps(const fl_job_params *job, const fl_plan *plan)
{
    bool wants = job->shard.count > 0 && equal_share_of(job->shard.nodes, plan).is_automatic;
    bool splits = false, packs = false;
    for (const fl_node *node = job->stages.nodes; node && node < job->stages.nodes + job->stages.count;
         node++) {
        splits |= splits_by_position(node);
        wants |= equal_share_of(node, plan).is_automatic;
        packs |= fl_packs_for_all_ranks(node);
    }
    return splits || (wants && !packs);
}

/* A test of every row. The ops that it needs are bound a second time for it. */
typedef struct trial {
    fl_environment environment;
    fl_row_test test;
    bool wanted[FL_MAX_COLUMNS];
    fl_lineage lineage;   /* Of those. */
    const char *obstacle; /* Why it cannot be done; NULL if it can. */
    const void *kept;     /* The result: a state for fl_kept_order. */
} trial;

static fl_status begin_trial(trial *self, fl_builder *b)
{
    fl_source *top = b->sources.top;
    *self =
        (trial){ fl_environment_aside(&b->plan->environment),
                 { top, self->wanted, .on_bad_row = b->on_error == FL_RAISE ? NULL : &b->plan->on_bad_row } };
    int64_t rows = 0;
    if (b->input)
        self->obstacle = "follows a stage that reads in sequence";
    else if (top->resamples || top->schema.batch_rank > 0)
        self->obstacle = "gets other rows or batches in each epoch";
    fl_status status = self->obstacle ? FL_OK : fl_source_reach(top, FL_ENDLESS, &rows, b->err);
    if (rows == FL_ENDLESS)
        self->obstacle = "gets endless rows";
    return status;
}

/* Put the rows through the layout's ops up to `end`, as far as they have not been. */
static fl_status apply_ops(trial *self, const fl_builder *b, int end)
{
    if (end <= b->applied_ops)
        return FL_OK;
    fl_map *map;
    fl_nodes ops = { end - b->applied_ops, b->layout.ops + b->applied_ops };
    fl_status status = fl_map_open(ops, self->test.rows, &self->environment, &map, b->err);
    if (status == FL_OK)
        self->test.rows = &map->source;
    return status;
}

static void want(trial *self, int slot)
{
    self->wanted[slot] = true;
    fl_lineage_join(&self->lineage, self->test.rows->schema.columns[slot].lineage);
}

static fl_status run_trial(trial *self, fl_builder *b, fl_row_judge *judge, const void *argument)
{
    self->test.judge = judge;
    self->test.argument = argument;
    fl_status status = self->lineage.is_random ? FL_OK
                                               : fl_kept_create(b->sources.top, &self->test,
                                                                &b->plan->environment, &self->kept, b->err);
    if (!self->kept)
        self->obstacle = "depends on random numbers";
    return status;
}

static fl_status run_filter(const void *chain, fl_row *row, fl_context *context)
{
    fl_status status = fl_chain_run(chain, row, 0, NULL, context);
    if (status < 0)
        fl_row_blame(row, &context->error);
    return status;
}

static fl_status try_filter(trial *self, fl_builder *b, int op, fl_chain *filter)
{
    fl_status status = apply_ops(self, b, op);
    if (status == FL_OK)
        status = fl_chain_bind(filter, (fl_nodes){ 1, &b->layout.ops[op] }, &self->test.rows->schema, NULL,
                               &self->environment, b->err);
    if (status != FL_OK) {
        /* Such as `valid`. If the mistake is the job's, it is found again where the op stands. */
        self->obstacle = "needs a column that comes later";
        return status == FL_ERR_JOB ? FL_OK : status;
    }
    for (int i = 0; i < filter->links->binding.in.count; i++)
        want(self, filter->links->binding.slots[i]);
    if (self->test.rows->has_gaps)
        self->obstacle = "follows something else that leaves rows out";
    else if (self->lineage.is_bulky)
        self->obstacle = "reads images and not only labels";
    return self->obstacle ? FL_OK : run_trial(self, b, run_filter, filter);
}

static fl_status add_filter(fl_builder *b, int op, bool for_split)
{
    fl_node *filter = &b->layout.ops[op];
    fl_chain chain;
    trial self;
    fl_status status = begin_trial(&self, b);
    if (status == FL_OK && !self.obstacle)
        status = try_filter(&self, b, op, &chain);
    fl_environment_free(&self.environment);
    if (status != FL_OK)
        return status;
    if (self.obstacle && for_split && !b->input)
        return FL_BUILD_REFUSE(b, filter,
                               "the split after it must know how many rows it keeps, but it %s; filter by a "
                               "`column` of labels, split first and filter each part, or split `by` a column",
                               self.obstacle);
    if (self.obstacle) {
        b->plan->filter_obstacle = self.obstacle;
        return FL_OK;
    }
    filter->is_settled = b->plan->has_early_filter = true;
    return fl_build_ordered(b, filter, &fl_kept_order, self.kept);
}

fl_status fl_build_early_filters(fl_builder *b, int stage)
{
    bool is_wanted = !b->plan->choices || !b->plan->choices->leaves_filters_in_place;
    fl_status status = FL_OK;
    for (int op = b->applied_ops; is_wanted && op < b->layout.op_count && status == FL_OK; op++) {
        early_place place = early_place_of(&b->layout, op, b->is_dealt_later, b->plan);
        if (place.stage == stage)
            status = add_filter(b, op, place.for_split);
    }
    return status;
}

typedef struct value_test {
    const fl_node *split;
    int slot;
} value_test;

static fl_status run_split(const void *argument, fl_row *row, fl_context *context)
{
    const value_test *self = argument;
    const char *name = self->split->def->order->partition->column(self->split->params);
    if (fl_refuse_opaque(name, &row->columns[self->slot].type, &context->error) != FL_OK)
        return FL_ERR_JOB;
    return self->split->def->order->partition->keeps(self->split->params, &row->columns[self->slot])
               ? FL_OK
               : FL_DROPPED;
}

fl_status fl_build_split_by(fl_builder *b, const fl_stage *split, const char *column)
{
    value_test test = { &split->node };
    trial self;
    fl_status status = begin_trial(&self, b);
    if (status == FL_OK)
        status = apply_ops(&self, b, split->ops_before);
    if (status == FL_OK)
        status = fl_schema_find(&self.test.rows->schema, column, &test.slot, b->err);
    if (status == FL_OK && !self.obstacle) {
        want(&self, test.slot);
        status = run_trial(&self, b, run_split, &test);
    }
    fl_environment_free(&self.environment);
    if (status != FL_OK)
        return status;
    if (self.obstacle)
        return fl_fail(b->err, FL_ERR_JOB,
                       "with `by` it reads each row's '%s' once, at the start, but here it %s; move it to "
                       "the start of the stages",
                       column, self.obstacle);
    if (fl_kept_order.length(self.kept, 0) == 0)
        return fl_fail(b->err, FL_ERR_JOB,
                       "no value of '%s' falls in this part; raise its size, or choose another seed or a "
                       "column with more values",
                       column);
    return fl_build_ordered(b, &split->node, &fl_kept_order, self.kept);
}
