/* An order is arithmetic while rows have numbers, and otherwise a cursor. */
#include "pipeline/plan/builder.h"

static bool is_endless(const fl_node *node)
{
    const fl_order *order = node->def->order;
    return order && order->makes_passes && order->length(node->params, 1) == FL_ENDLESS;
}

static fl_status add_cursor(fl_builder *b, const fl_node *node)
{
    const fl_order *order = node->def->order;
    bool deals_stream = order->share && fl_source_is_read_once(b->plan->reader);
    if (!order->in_sequence || deals_stream || (order->partition && (b->is_reshuffled || b->is_repeated)))
        return fl_fail(b->err, FL_ERR_JOB,
                       "it needs rows by number, and after `%s` they can only be read in sequence%s",
                       b->input ? b->plan->sequential_by : b->gaps_from,
                       b->plan->has_feed ? "" : "; move it before that");
    const void *state = node->params;
    fl_status status = order->bind ? order->bind(&state, NULL, &b->plan->environment, b->err) : FL_OK;
    if (status == FL_OK)
        status = fl_build_segment(b, !order->share);
    if (status == FL_OK && order->share) {
        /* Unless ranks had different items already, it deals out what they all have. */
        b->uneven_by = b->share.count > 1 ? b->uneven_by : NULL;
        status = fl_build_note_share(b, node, order->share(state));
    }
    if (status == FL_OK)
        status = fl_build_cursor(b, order->in_sequence, !order->share, state);
    if (status == FL_OK)
        status = fl_build_count(b, order, state);
    return status == FL_OK ? fl_build_record(b, (fl_step){ .node = node, .sequential = true }) : status;
}

fl_status fl_build_ordered(fl_builder *b, const fl_node *node, const fl_order *order, const void *state)
{
    fl_status status = fl_ordered_open(order, state, b->sources.top, b->arena, &b->sources.top, b->err);
    if (status != FL_OK)
        return status;
    fl_step step = { .node = node, .ordered = (fl_ordered *)b->sources.top };
    if (step.ordered->picking.is_dealt)
        status = fl_build_note_dealt(b);
    if (status == FL_OK && order->counts_rows && !order->share)
        status = fl_build_substitutes(b);
    if (is_endless(node))
        b->cycle = step.ordered;
    return status == FL_OK ? fl_build_record(b, step) : status;
}

static fl_status add_arithmetic(fl_builder *b, const fl_stage *stage)
{
    const fl_node *node = &stage->node;
    const fl_order *order = node->def->order;
    bool is_sampler = order->placement == FL_BEFORE_SHUFFLE;
    if (is_sampler && b->shards > 0 && (order->partition || b->has_shard_stage))
        return fl_fail(b->err, FL_ERR_JOB,
                       "it would pick from one shard's rows; move it to the start of the stages, where it "
                       "goes before the shard");
    b->has_shard_stage |= order->share && !is_sampler;
    bool is_added = false;
    fl_status status = order->unshuffled ? fl_build_block_shuffle(b, node, &is_added) : FL_OK;
    if (status != FL_OK || is_added)
        return status;
    const void *state = node->params;
    fl_source *inner = b->sources.top;
    status = order->bind ? order->bind(&state, inner, &b->plan->environment, b->err) : FL_OK;
    if (status != FL_OK)
        return status;
    if (order->share)
        status = fl_build_note_share(b, node, order->share(state));
    if (order->partition)
        fl_hash_number(&b->plan->split_seeds, order->partition->seed(node->params));
    const char *by = order->partition ? order->partition->column(node->params) : NULL;
    if (status == FL_OK)
        status = by ? fl_build_split_by(b, stage, by)
                    : fl_build_ordered(b, node, b->sampler_rest ? b->sampler_rest : order, state);
    if (status == FL_OK && !by)
        status = fl_build_blocks_after(b, stage, inner);
    return status == FL_OK && fl_written_share(node).marks_padding ? fl_build_valid_column(b, stage) : status;
}

/* With an output, `shard: auto` picks no rows: the ranks are dealt the files of a single process. */
static fl_status share_output(fl_builder *b, fl_share share)
{
    if (b->ranks.count > 0)
        return fl_fail(b->err, FL_ERR_JOB, "a job with an output has only one; remove this one");
    if (share.is_machine_local || share.marks_padding)
        return fl_fail(
            b->err, FL_ERR_JOB,
            "ranks share an output by files, with no padding; remove machine_local and with_valid");
    b->plan->has_shard = true;
    return fl_ranks_of(&b->plan->environment, &b->ranks, b->err);
}

fl_status fl_build_order(fl_builder *b, const fl_stage *stage)
{
    const fl_node *node = &stage->node;
    const fl_order *order = node->def->order;
    if (fl_plan_job(b->plan)->output.count > 0 && fl_written_share(node).is_automatic)
        return share_output(b, fl_written_share(node));
    if (b->has_endless_repeat && is_endless(node))
        return fl_fail(b->err, FL_ERR_JOB, "only one repeat can be endless; give this one a count");
    b->has_endless_repeat |= is_endless(node);
    b->is_repeated |= order->makes_passes;
    /* Written before any op, `take` and `skip` count positions, and so stay arithmetic. */
    bool follows_op = stage->ops_before > 0 && !stage->is_moved;
    fl_status status = order->counts_rows && follows_op && b->on_error == FL_SKIP ? fl_build_guard(b) : FL_OK;
    if (status != FL_OK)
        return status;
    b->is_reshuffled |= order->varies || b->sources.top->varies;
    if (order->cuts == FL_CUTS_START && b->is_reshuffled && order->length(node->params, 1) == 0)
        fl_warn(&b->plan->environment,
                "%s leaves out other rows in each epoch, since they are shuffled anew, so a take of the "
                "same data overlaps it; to hold rows out, use split",
                fl_node_subject(node).message);
    bool is_sequential = b->input || (order->counts_rows && b->sources.top->has_gaps && !order->partition);
    status = is_sequential ? add_cursor(b, node) : add_arithmetic(b, stage);
    /* A fixed number of endless items is the same on every rank, whatever was left out before. */
    if (order->cuts == FL_CUTS_END && order->length(node->params, FL_ENDLESS) != FL_ENDLESS) {
        b->uneven_by = b->never_ends ? NULL : b->uneven_by;
        b->never_ends = false;
    }
    b->never_ends |= is_endless(node);
    return status;
}
