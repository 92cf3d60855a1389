/* How a segment decides on its next task. */
#include "pipeline/run/segment.h"

enum {
    MOST_LOOSE_ROWS = 512,
    MOST_LOOSE_BYTES = 4 << 20,
    ROWS_HINTED_PER_WORKER = 32,
    MOST_ROWS_HINTED = 512
};

static int64_t rows_per_task(const fl_segment *segment)
{
    if (segment->sources.bundled)
        return segment->sources.bundled->how->size;
    int64_t fitting = (int64_t)(MOST_LOOSE_BYTES / FL_MAX(segment->row_bytes, 1));
    return FL_MAX(FL_MIN(FL_MIN(segment->run_rows, MOST_LOOSE_ROWS), fitting), 1);
}

int64_t fl_segment_horizon(const fl_segment *segment)
{
    int64_t rows =
        FL_MIN(ROWS_HINTED_PER_WORKER * segment->active.executor->environment->workers, MOST_ROWS_HINTED);
    int64_t ahead = segment->sources.bundled ? fl_divide_up(rows, rows_per_task(segment))
                                             : FL_MAX(rows, rows_per_task(segment));
    return fl_count_add(segment->next.index, segment->sources.top->wants_hints ? ahead : 0);
}

/* A small dataset that is held but not read would otherwise fill the whole allowance with later epochs. */
static bool is_an_epoch_ahead(const fl_segment *segment)
{
    if (segment->queued_ends != 1)
        return segment->queued_ends > 1;
    const fl_task *first = segment->first;
    return !segment->active.cursor.inner && first->rows > 0 && segment->next.index >= first->place.index;
}

/* Every worker must have something to do; beyond that, prefetch is bounded in bytes. */
static bool has_room(const fl_segment *segment)
{
    const fl_executor *executor = segment->active.executor;
    if (segment->queued_tasks >= 64 + 4 * executor->environment->workers)
        return false;
    if (segment->queued_tasks < 2 ||
        segment->queued_rows < (segment->sources.bundled ? 4 : 2) * executor->environment->workers)
        return true;
    return segment->row_bytes > 0 && !is_an_epoch_ahead(segment) &&
           segment->queued_bytes + (size_t)rows_per_task(segment) * segment->row_bytes <=
               executor->prefetch_bytes;
}

static fl_queued enqueue(fl_segment *segment, fl_task *task)
{
    fl_executor *executor = segment->active.executor;
    fl_status status = task ? FL_OK : fl_fail_memory(&executor->error);
    const fl_bundled *bundled = segment->sources.bundled;
    if (task && task->rows > 0 && bundled)
        status = fl_stack_begin(&task->stack, bundled->how, bundled->ordered.source.inner, task->rows,
                                segment->row.valid ? segment->row.like : NULL, &segment->allocator,
                                &executor->error);
    if (status != FL_OK) {
        if (task)
            fl_task_free(task);
        executor->failure = status;
        executor->needs_wakeup = true;
        return FL_QUEUED_NONE;
    }
    task->done = task->rows == 0;
    segment->active.unfinished += !task->done;
    task->bytes = (size_t)task->rows * segment->row_bytes;
    *(segment->last ? &segment->last->next : &segment->first) = task;
    segment->last = task;
    segment->queued_tasks++;
    segment->queued_rows += task->rows;
    segment->queued_ends += task->rows == 0;
    segment->queued_bytes += task->bytes;
    executor->needs_wakeup |= task->done;
    return FL_QUEUED_TASK;
}

static fl_queued enqueue_end(fl_segment *segment, fl_item *end)
{
    fl_task *task = fl_task_create(0, 1, NULL);
    if (task) {
        task->outputs[0].status = FL_END;
        fl_item_absorb(&task->outputs[0], end);
    }
    return enqueue(segment, task);
}

/* Otherwise the second epoch could be the one to compute a row that the first is about to need. */
static bool must_wait_for_cold_epoch(const fl_segment *segment)
{
    if (!segment->fills_cache || segment->next.epoch != segment->active.cursor.epoch + 1 ||
        segment->next.index != 0)
        return false;
    const fl_task *task = segment->first;
    while (task && task->finished == task->rows)
        task = task->next;
    return task != NULL;
}

static bool must_wait_for_scout(fl_segment *segment)
{
    if (!segment->has_scout || fl_place_precedes(segment->next, segment->cleared))
        return false;
    if (segment->active.unfinished == 0 && segment->starved_since == 0)
        segment->starved_since = fl_now();
    return true;
}

static fl_queued queue_positions(fl_segment *segment)
{
    if (segment->next.epoch >= segment->active.cursor.end_epoch || must_wait_for_cold_epoch(segment) ||
        must_wait_for_scout(segment))
        return FL_QUEUED_NONE;
    int64_t available = segment->reached - segment->next.index;
    if (available <= 0 && !segment->reached_end)
        return FL_QUEUED_UNCOUNTED;
    if (available <= 0) {
        segment->next = (fl_place){ segment->next.epoch + 1, 0 };
        segment->hinted = 0;
        return enqueue_end(segment, &(fl_item){ 0 });
    }
    available = FL_MIN(available, fl_segment_limit(segment, segment->next.epoch) - segment->next.index);
    if (available <= 0)
        return FL_QUEUED_NONE;
    const fl_sources *sources = &segment->sources;
    fl_place place = segment->next, bundle = place, first_row = place;
    int64_t outputs = sources->bundled ? 1 : FL_MIN(rows_per_task(segment), available), rows = outputs;
    if (sources->bundled) {
        bundle = fl_ordered_descend(sources->top, &sources->bundled->ordered.source, place);
        rows = fl_bundled_span(sources->bundled, bundle, &first_row);
    }
    fl_task *task = fl_task_create(rows, outputs, NULL);
    if (task) {
        task->place = place;
        task->bundle = bundle;
        task->first_row = first_row;
        for (int64_t i = 0; i < outputs; i++)
            task->outputs[i].after.counts[0] = ++segment->next.index;
    }
    return enqueue(segment, task);
}

static bool has_gathered_enough(const fl_segment *segment)
{
    const fl_queue *gathered = &segment->active.cursor.queue;
    return segment->active.cursor.held.status == FL_END || gathered->count >= rows_per_task(segment) ||
           (gathered->count > 0 && gathered->items[gathered->count - 1].closes_batch);
}

static fl_queued queue_items(fl_segment *segment)
{
    const fl_regrouping *how = segment->sources.bundled ? segment->sources.bundled->how : NULL;
    fl_queue *gathered = &segment->active.cursor.queue;
    fl_item item, *ending = &segment->active.cursor.held;
    while (!has_gathered_enough(segment) && fl_cursor_next(segment->active.cursor.inner, &item)) {
        if (item.status == FL_END) {
            *ending = item;
        } else if (!fl_queue_push(gathered, &item)) {
            fl_item_release(&item);
            return enqueue(segment, NULL);
        }
    }
    bool ends = ending->status == FL_END;
    while (ends && how && how->drop_remainder && gathered->count > 0)
        fl_item_absorb(ending, &gathered->items[--gathered->count]);
    int64_t rows = gathered->count;
    if (rows == 0)
        return ends ? enqueue_end(segment, ending) : FL_QUEUED_NONE;
    if (how && !has_gathered_enough(segment))
        return FL_QUEUED_NONE;

    fl_task *task = fl_task_create(rows, how ? 1 : rows, gathered->items);
    *gathered = (fl_queue){ 0 };
    for (int64_t i = 0; task && i < task->output_count; i++)
        task->outputs[i].after = task->inputs[how ? rows - 1 : i].after;
    return enqueue(segment, task);
}

fl_queued fl_segment_queue_task(fl_segment *segment)
{
    if (segment->active.executor->failure != FL_OK || !has_room(segment))
        return FL_QUEUED_NONE;
    return segment->active.cursor.inner ? queue_items(segment) : queue_positions(segment);
}
