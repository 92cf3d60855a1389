/* A segment's lifetime, and its face as a cursor. */
#include "pipeline/run/segment.h"

enum {
    SHORTEST_HOPELESS_GAP = 10000
};

/* Otherwise an endless repeat of rows that are all bad, or all filtered out, would hang in silence. */
static bool gap_is_hopeless(const fl_segment *segment)
{
    return segment->cycle && segment->gap_length >= FL_MAX(fl_count_multiply(2, segment->cycle->inner_rows),
                                                           SHORTEST_HOPELESS_GAP);
}

static void remove_first_task(fl_segment *segment)
{
    fl_task *task = segment->first;
    segment->first = task->next;
    if (!segment->first)
        segment->last = NULL;
    segment->queued_tasks--;
    segment->queued_rows -= task->rows;
    segment->queued_ends -= task->rows == 0;
    segment->queued_bytes -= task->bytes;
    segment->active.executor->needs_wakeup = true;
    if (task->running > 0)
        task->abandoned = true;
    else
        fl_segment_free_task(segment, task);
}

static bool segment_next(fl_cursor *cursor, fl_item *item)
{
    fl_segment *segment = (fl_segment *)cursor;
    while (segment->first && segment->first->done) {
        fl_task *task = segment->first;
        *item = task->outputs[task->taken++];
        if (task->taken == task->output_count)
            remove_first_task(segment);
        if (segment->gaps.status == FL_DROPPED)
            fl_item_absorb(item, &segment->gaps);
        segment->gap_length = item->status == FL_DROPPED ? segment->gap_length + 1 : 0;
        if (gap_is_hopeless(segment)) {
            fl_item_fail_barren(item);
            segment->gap_length = 0;
        }
        if (item->status != FL_DROPPED)
            return true;
        segment->gaps = *item;
    }
    return false;
}

static void segment_clear(fl_cursor *cursor)
{
    fl_segment *segment = (fl_segment *)cursor;
    while (segment->first)
        remove_first_task(segment);
    fl_item_release(&segment->gaps);
    fl_row_allocator_free(&segment->allocator);
}

static void segment_restore(fl_cursor *cursor, fl_resume *resume)
{
    fl_segment *segment = (fl_segment *)cursor;
    segment->active.executor->needs_wakeup = true;
    segment->next = (fl_place){ resume->epoch, resume->progress.counts[0] };
    segment->hinted = segment->gap_length = segment->starved_since = 0;
    segment->cleared = segment->ration = segment->next;
    segment->moves++;
}

void fl_segment_ration(fl_segment *segment, fl_place end)
{
    fl_executor *executor = segment->active.executor;
    pthread_mutex_lock(&executor->lock);
    bool has_grown = fl_place_precedes(segment->ration, end);
    segment->ration = end;
    pthread_mutex_unlock(&executor->lock);
    if (has_grown) {
        pthread_cond_signal(&executor->work);
        pthread_cond_broadcast(&executor->own_work);
    }
}

static fl_expected_types expect_like(const fl_schema *schema, fl_arena *arena)
{
    fl_expected_types expected = { schema->count,
                                   fl_arena_new(arena, (size_t)schema->count, sizeof(fl_tensor)) };
    for (int i = 0; expected.like && i < schema->count; i++)
        expected.like[i].type = schema->columns[i].type;
    return expected;
}

fl_segment *fl_segment_create(const fl_sources *sources, fl_cursor *input, fl_executor *executor)
{
    static const fl_cursor_kind kind = { sizeof(fl_segment), segment_next, segment_restore, segment_clear };
    const fl_schema *row_schema = sources->bundled ? &sources->bundled->how->in : &sources->top->schema;
    fl_arena *arena = &executor->environment->arena;
    fl_expected_types row = expect_like(row_schema, arena),
                      result = expect_like(&sources->top->schema, arena);
    fl_segment *segment =
        fl_active_create((fl_cursor){ &kind, input, input ? input->depth : 0 }, fl_segment_work, 0, executor);
    if (!segment || arena->failed)
        return NULL;
    row.valid = fl_schema_is_known(row_schema);
    *segment = (fl_segment){ segment->active, *sources,         .allocator.pool = executor->pool,
                             .row = row,      .result = result, .run_rows = 1 };
    segment->row_bytes = row.valid ? fl_kept_bytes(row.like, row.count) : 0;
    return segment;
}
