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
    segment->queued_bytes -= task->bytes;
    segment->active.shared->needs_wakeup = true;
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

static void clear(fl_segment *segment)
{
    while (segment->first)
        remove_first_task(segment);
    fl_queue_free(&segment->gathered);
    fl_item_release(&segment->ending);
    fl_item_release(&segment->gaps);
    segment->gap_length = 0;
}

static void segment_restore(fl_cursor *cursor, const fl_resume *resume)
{
    fl_segment *segment = (fl_segment *)cursor;
    clear(segment);
    segment->active.shared->needs_wakeup = true;
    if (cursor->inner) {
        cursor->inner->restore(cursor->inner, resume);
        return;
    }
    segment->next = (fl_place){ resume->epoch, resume->progress.counts[0] };
    segment->first_epoch = resume->epoch;
    segment->end_epoch = resume->end_epoch;
    segment->hinted = 0;
}

static void free_segment(void *object)
{
    fl_segment *segment = object;
    clear(segment);
    fl_row_allocator_free(&segment->allocator);
}

static fl_expected_types expect_like(const fl_schema *schema, fl_arena *arena)
{
    fl_expected_types expected = { schema->count,
                                   fl_arena_new(arena, (size_t)schema->count, sizeof(fl_tensor)) };
    for (int i = 0; expected.like && i < schema->count; i++)
        expected.like[i].type = schema->columns[i].type;
    return expected;
}

fl_status fl_segment_create(const fl_sources *sources, fl_cursor *input, fl_executor_shared *shared,
                            fl_arena *arena, fl_segment **out, fl_error *err)
{
    const fl_schema *row_schema = sources->bundled ? &sources->bundled->how->in : &sources->top->schema;
    fl_segment *segment = fl_arena_new(arena, 1, sizeof *segment);
    if (!segment)
        return fl_fail_memory(err);
    *segment = (fl_segment){
        .active = { { segment_next, segment_restore, input, input ? input->depth : 0 }, fl_segment_work },
        .sources = *sources,

        .allocator = { .pool = shared->pool },
        .row = expect_like(row_schema, arena),
        .result = expect_like(&sources->top->schema, arena),
        .run_rows = 1,
    };
    if (arena->failed)
        return fl_fail_memory(err);
    segment->row.valid = fl_schema_is_known(row_schema);
    if (segment->row.valid)
        segment->row_bytes = fl_kept_bytes(segment->row.like, segment->row.count);
    fl_active_add(&segment->active, shared);
    *out = segment;
    return fl_arena_on_free(arena, free_segment, segment, err);
}
