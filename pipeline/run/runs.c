/* How a segment hands out its tasks in runs, and what it learns from them. Each run lets go of the lock. */
#include <string.h>

#include "pipeline/run/scout.h"
#include "pipeline/run/segment.h"

enum {
    MOST_RUN_ROWS = 1 << 16
};

/* Far enough for the next task and its hints, and no further: the first batch must not wait for more. */
static void count_input(fl_segment *segment, fl_worker *worker)
{
    fl_source *top = segment->sources.top;
    const fl_profile *profile = segment->active.executor->environment->profile;
    int64_t next_task = segment->sources.bundled ? 1 : segment->run_rows, reached;
    int64_t wanted = top->counted ? FL_ENDLESS : fl_count_add(fl_segment_horizon(segment), next_task);
    segment->counting = true;
    fl_visit visit = fl_active_begin(&segment->active, worker, profile ? profile->counting : NULL);
    fl_status status = fl_source_reach(top, wanted, &reached, &worker->context.error);
    fl_active_end(&segment->active, worker, visit);
    segment->counting = false;
    segment->active.executor->needs_wakeup = true;
    if (status != FL_OK) {
        fl_active_fail(&segment->active, status, &worker->context.error);
        return;
    }
    segment->reached = FL_MAX(segment->reached, reached);
    segment->reached_end = reached < wanted;
}

/* The first run of a task also hints at the rows that follow it, while that is of any use. */
static void fill(fl_segment *segment, fl_task *task, fl_worker *worker)
{
    const fl_sources *sources = &segment->sources;
    fl_context *context = &worker->context;
    int64_t first = task->claimed, left = task->rows - first;
    int64_t count = sources->bundled ? fl_divide_up(left, fl_divide_up(left, segment->run_rows)) : left;
    task->claimed += count;
    int64_t hint = FL_MAX(segment->hinted, task->place.index), end_hint = hint;
    if (first == 0 && sources->top->wants_hints && segment->active.executor->environment->hint_demand > 0)
        end_hint = segment->hinted =
            FL_MAX(FL_MIN(fl_segment_horizon(segment),
                          FL_MIN(segment->reached, fl_segment_limit(segment, task->place.epoch))),
                   hint);

    fl_visit visit = fl_active_begin(&segment->active, worker, NULL);
    for (; hint < end_hint; hint++)
        fl_source_hint(sources->top, (fl_place){ task->place.epoch, hint }, context);
    int64_t start = fl_now();
    size_t bytes = 0;
    if (sources->bundled)
        fl_task_fill_batch(task, first, count, context, &worker->allocator);
    else
        bytes = fl_task_fill_rows(task, sources, segment->row.valid ? segment->row.like : NULL, context,
                                  &worker->allocator);
    int64_t spent = fl_now() - start, fitting = FL_RUN_TIME * count / FL_MAX(spent, 1);
    fl_active_end(&segment->active, worker, visit);

    /* It only doubles at a time, since a few cheap rows may be followed by costly ones. */
    segment->run_rows = FL_MAX(FL_MIN(FL_MIN(fitting, 2 * segment->run_rows), MOST_RUN_ROWS), 1);
    task->finished += count;
    task->done = !sources->bundled;
    if (sources->bundled)
        fl_item_collect(task->outputs, context);
    else
        segment->row_bytes = bytes / (size_t)count + sizeof(fl_item);
}

static void foresee(fl_expected_types *expected, const fl_tensor *like, bool valid)
{
    memcpy(expected->like, like, (size_t)expected->count * sizeof *like);
    expected->valid = valid;
}

static void assemble(fl_segment *segment, fl_task *task, fl_worker *worker)
{
    task->assembling = true;
    /* Without a reservation, the result is copied into one later. */
    if (segment->result.valid &&
        fl_row_allocator_reserve(&segment->allocator, segment->result.like, segment->result.count,
                                 task->outputs, NULL) != FL_OK)
        segment->result.valid = false;
    fl_visit visit = fl_active_begin(&segment->active, worker, NULL);
    bool made_new_tensors = fl_task_assemble(task, &segment->sources, &worker->context, &worker->allocator);
    fl_active_end(&segment->active, worker, visit);
    task->done = true;
    if (task->outputs[0].status != FL_OK)
        return;
    const fl_row *result = &task->outputs[0].row;
    foresee(&segment->row, task->stack.slots, true);
    foresee(&segment->result, result->columns, made_new_tensors);
    segment->row_bytes = fl_kept_bytes(result->columns, result->count) / (size_t)task->rows + 1;
}

static bool has_work(const fl_task *task)
{
    return !task->done && (task->claimed < task->rows || (task->finished == task->rows && !task->assembling));
}

bool fl_segment_work(fl_active *active, fl_worker *worker)
{
    fl_segment *segment = (fl_segment *)active;
    if (active->executor->environment->reads_remotely && !segment->has_tried_scout && !active->cursor.inner &&
        segment->sources.top->wants_hints)
        fl_scout_start(segment);
    fl_task *task = segment->first;
    while (task && !has_work(task))
        task = task->next;
    for (; !task || !has_work(task); task = segment->last) {
        fl_queued queued = fl_segment_queue_task(segment);
        if (queued == FL_QUEUED_TASK)
            continue;
        bool counts = queued == FL_QUEUED_UNCOUNTED && !segment->counting;
        if (counts)
            count_input(segment, worker);
        return counts;
    }
    task->running++;
    (task->claimed < task->rows ? fill : assemble)(segment, task, worker);
    active->unfinished -= task->done;
    active->executor->needs_wakeup |= task->done || task->abandoned;
    if (--task->running == 0 && task->abandoned)
        fl_segment_free_task(segment, task);
    return true;
}
