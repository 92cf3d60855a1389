/* How a segment hands out its tasks in runs, and what it learns from them. */
#include <string.h>

#include "base/clock.h"
#include "pipeline/run/segment.h"

enum {
    MOST_RUN_ROWS = 1 << 16
};

typedef enum fl_run_kind {
    FL_RUN_COUNT,
    FL_RUN_ROWS,
    FL_RUN_ASSEMBLE
} fl_run_kind;

typedef struct fl_run {
    fl_run_kind kind;
    fl_segment *segment;
    fl_task *task;
    int64_t first, count;
    int64_t first_hint, end_hint;

    /* Results. */
    fl_status status;
    int64_t reached, nanoseconds;
    size_t bytes;
    bool made_new_tensors;
} fl_run;

static bool claim_from_task(fl_segment *segment, fl_task *task, fl_run *run)
{
    *run = (fl_run){ .segment = segment, .task = task };
    if (task->claimed < task->rows) {
        int64_t left = task->rows - task->claimed;
        run->kind = FL_RUN_ROWS;
        run->first = task->claimed;
        run->count =
            segment->sources.bundled ? fl_divide_up(left, fl_divide_up(left, segment->run_rows)) : left;
        task->claimed += run->count;
    } else if (task->finished == task->rows && !task->done && !task->assembling) {
        run->kind = FL_RUN_ASSEMBLE;
        task->assembling = true;
        /* Without a reservation, the result is copied into one later. */
        if (segment->result.valid &&
            fl_row_allocator_reserve(&segment->allocator, segment->result.like, segment->result.count,
                                     task->outputs, NULL) != FL_OK)
            segment->result.valid = false;
    } else {
        return false;
    }
    task->running++;
    return true;
}

static void add_hints(fl_segment *segment, fl_run *run)
{
    if (!segment->sources.top->wants_hints)
        return;
    run->first_hint = FL_MAX(segment->hinted, run->task->place.index);
    run->end_hint = segment->hinted =
        FL_MAX(FL_MIN(fl_segment_horizon(segment), segment->reached), run->first_hint);
}

static bool claim_count(fl_segment *segment, fl_run *run)
{
    if (segment->counting)
        return false;
    segment->counting = true;
    /* Far enough for the next task and its hints, and no further: the first batch must not wait for more. */
    int64_t wanted =
        fl_count_add(fl_segment_horizon(segment), segment->sources.bundled ? 1 : segment->run_rows);
    *run = (fl_run){ FL_RUN_COUNT, segment, .count = segment->sources.top->counted ? FL_ENDLESS : wanted };
    return true;
}

static bool claim(fl_segment *segment, fl_run *run)
{
    for (fl_task *task = segment->first; task; task = task->next)
        if (!task->done && claim_from_task(segment, task, run))
            return true;
    for (;;) {
        fl_queued queued = fl_segment_queue_task(segment);
        if (queued != FL_QUEUED_TASK)
            return queued == FL_QUEUED_UNCOUNTED && claim_count(segment, run);
        if (claim_from_task(segment, segment->last, run)) {
            add_hints(segment, run);
            return true;
        }
    }
}

static void do_run(fl_run *run, fl_context *context, fl_row_allocator *allocator)
{
    const fl_segment *segment = run->segment;
    const fl_sources *sources = &segment->sources;
    if (run->kind == FL_RUN_COUNT) {
        run->status = fl_source_reach(sources->top, run->count, &run->reached, &context->error);
        return;
    }
    if (run->kind == FL_RUN_ASSEMBLE) {
        run->made_new_tensors = fl_task_assemble(run->task, sources, context, allocator);
        return;
    }
    for (int64_t index = run->first_hint; index < run->end_hint; index++)
        fl_source_hint(sources->top, (fl_place){ run->task->place.epoch, index }, context);
    int64_t start = fl_now();
    if (sources->bundled)
        fl_task_fill_batch(run->task, run->first, run->count, context, allocator);
    else
        run->bytes = fl_task_fill_rows(run->task, sources, segment->row.valid ? segment->row.like : NULL,
                                       context, allocator);
    run->nanoseconds = fl_now() - start;
}

static void finish_count(const fl_run *run, const fl_context *context)
{
    fl_segment *segment = run->segment;
    segment->counting = false;
    segment->active.shared->needs_wakeup = true;
    if (run->status != FL_OK) {
        segment->active.shared->failure = run->status;
        segment->active.shared->error = context->error;
        return;
    }
    segment->reached = FL_MAX(segment->reached, run->reached);
    segment->reached_end = run->reached < run->count;
}

static void finish_rows(const fl_run *run, fl_context *context)
{
    fl_segment *segment = run->segment;
    fl_task *task = run->task;
    /* It only doubles at a time, since a few cheap rows may be followed by costly ones. */
    int64_t fitting = FL_RUN_TIME * run->count / FL_MAX(run->nanoseconds, 1);
    segment->run_rows = FL_MAX(FL_MIN(FL_MIN(fitting, 2 * segment->run_rows), MOST_RUN_ROWS), 1);
    task->finished += run->count;
    if (segment->sources.bundled) {
        fl_item_collect(task->outputs, context);
    } else {
        segment->row_bytes = run->bytes / (size_t)run->count + sizeof(fl_item);
        task->done = true;
    }
}

static void foresee(fl_expected_types *expected, const fl_tensor *like, bool valid)
{
    memcpy(expected->like, like, (size_t)expected->count * sizeof *like);
    expected->valid = valid;
}

static void finish_assembly(const fl_run *run)
{
    fl_segment *segment = run->segment;
    fl_task *task = run->task;
    const fl_row *result = &task->outputs[0].row;
    task->done = true;
    if (task->outputs[0].status != FL_OK)
        return;
    foresee(&segment->row, task->stack.slots, true);
    foresee(&segment->result, result->columns, run->made_new_tensors);
    segment->row_bytes = fl_kept_bytes(result->columns, result->count) / (size_t)task->rows + 1;
}

static void finish_run(const fl_run *run, fl_context *context)
{
    if (run->kind == FL_RUN_COUNT) {
        finish_count(run, context);
        return;
    }
    fl_task *task = run->task;
    if (run->kind == FL_RUN_ROWS)
        finish_rows(run, context);
    else
        finish_assembly(run);
    run->segment->active.unfinished -= task->done;
    run->segment->active.shared->needs_wakeup |= task->done;
    if (--task->running == 0 && task->abandoned)
        fl_segment_free_task(run->segment, task);
}

bool fl_segment_work(fl_active *active, fl_worker *worker)
{
    fl_run run;
    if (!claim((fl_segment *)active, &run))
        return false;
    fl_active_unlock(active);
    fl_context *context = &worker->context;
    fl_probe *probe = context->probe = fl_probe_for_run(worker->probe, run.kind == FL_RUN_COUNT);
    fl_visit visit =
        FL_VISIT_BEGIN(probe, run.kind == FL_RUN_COUNT ? probe->profile->counting : probe->profile->batching);
    do_run(&run, context, &worker->allocator);
    fl_visit_end(probe, visit);
    fl_active_lock(active);
    finish_run(&run, context);
    return true;
}
