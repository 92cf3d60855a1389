/* Where one segment ends and the next begins, and where `on_error` applies. */
#include "pipeline/plan/builder.h"
#include "pipeline/run/regrouper.h"
#include "pipeline/stages/on_error.h"
#include "pipeline/stages/stand_in_cursor.h"
#include "pipeline/stages/upstream.h"

/* A shard alone does not narrow the rows, so ranks agree. */
fl_status fl_build_substitutes(fl_builder *b)
{
    if (b->on_error != FL_REPLACE || b->is_batched || b->input)
        return FL_OK;
    return fl_substitutes_open(b->sources.top, &b->plan->environment, &b->sources.top, b->err);
}

/* After a cursor no other row can be asked for, so there a neighbour stands in for a bad one. */
fl_status fl_build_guard(fl_builder *b)
{
    if (b->on_error == FL_RAISE || !b->is_unguarded)
        return FL_OK;
    b->is_unguarded = false;
    fl_remedy remedy = b->on_error == FL_SKIP ? FL_LEAVE_GAP : b->input ? FL_LEAVE_VACANCY : FL_ASK_AGAIN;
    b->skips_bad_rows |= remedy == FL_LEAVE_GAP;
    if (remedy == FL_LEAVE_GAP && !b->gaps_from)
        b->gaps_from = "on_error: skip";
    fl_status status =
        fl_guard_open(b->sources.top, remedy, b->plan->on_bad_row, b->arena, &b->sources.top, b->err);
    if (status != FL_OK || remedy != FL_LEAVE_VACANCY)
        return status;
    status = fl_build_segment(b, 1);
    if (status == FL_OK)
        status = fl_build_cursor(b, &fl_stand_in_cursor, 1, NULL);
    if (status == FL_OK)
        b->plan->stand_in_depths |= 1U << b->input->depth;
    b->stand_ins = b->input;
    return status;
}

void fl_build_note_sequence(fl_builder *b, const char *name, bool is_uneven)
{
    fl_plan *plan = b->plan;
    plan->sequential_by = plan->sequential_by ? plan->sequential_by : name;
    if (!is_uneven)
        return;
    b->uneven_by = b->uneven_by ? b->uneven_by : name;
    b->counter = NULL;
    if (b->share.count > 1)
        plan->own_counts = FL_ALL_COUNTS;
}

fl_status fl_build_on(fl_builder *b, fl_cursor *input)
{
    fl_status status =
        input ? fl_upstream_open(b->sources.top, 0, b->arena, &b->bottom, b->err) : fl_fail_memory(b->err);
    b->sources = (fl_sources){ b->bottom };
    b->input = input;
    return status;
}

static fl_status end_segment(fl_builder *b)
{
    fl_plan *plan = b->plan;
    fl_segment *segment = fl_segment_create(&b->sources, b->input, &plan->executor);
    if (!segment)
        return fl_fail_memory(b->err);
    segment->fills_cache = plan->cache != NULL;
    if (!b->input) {
        segment->cycle = b->cycle;
        b->counter = b->sources.top;
    }
    if (b->sources.top->has_gaps)
        fl_build_note_sequence(b, b->gaps_from, true);
    b->gaps_from = NULL;
    return fl_build_on(b, &segment->active.cursor);
}

fl_status fl_build_cursor(fl_builder *b, const fl_cursor_kind *kind, int counts, const void *state)
{
    b->input = fl_cursor_create((fl_cursor){ kind, b->input, b->input->depth + counts, state }, b->arena);
    return b->input ? FL_OK : fl_fail_memory(b->err);
}

fl_status fl_build_regrouper(fl_builder *b, const fl_regrouping *how, int depth)
{
    int own_thread = how->may_block ? ++b->own_threads : 0;
    return fl_build_on(b, fl_regrouper_create(how, b->input, depth, own_thread, &b->plan->executor));
}

static fl_status pass_on(const void *state, fl_bundler *bundler, fl_context *context)
{
    fl_bundler_give(bundler, bundler->row);
    return FL_OK;
}

/* One count takes the place of all those so far. The price is that resuming reads the epoch again. */
static fl_status free_counts(fl_builder *b)
{
    fl_regrouping *how = fl_arena_new(b->arena, 1, sizeof *how);
    if (!how)
        return fl_fail_memory(b->err);
    *how = (fl_regrouping){ .environment = &b->plan->environment, .decide = pass_on };
    b->plan->stand_in_depths = 0;
    b->plan->own_counts = b->plan->own_counts ? FL_ALL_COUNTS : 0;
    return fl_build_regrouper(b, how, 0);
}

fl_status fl_build_segment(fl_builder *b, int counts)
{
    fl_status status = fl_build_guard(b);
    if (status == FL_OK && b->sources.top != b->bottom)
        status = end_segment(b);
    return status == FL_OK && b->input->depth + counts >= FL_MAX_CURSORS ? free_counts(b) : status;
}

fl_status fl_build_count(fl_builder *b, const fl_order *order, const void *state)
{
    if (b->sources.top->has_gaps)
        b->counter = NULL;
    return b->counter ? fl_ordered_open(order, state, b->counter, b->arena, &b->counter, b->err) : FL_OK;
}
