/*
 * A segment is a stretch of a plan that runs in parallel: a queue of tasks that finish in any order and leave
 * in order. Its input is a counter or a cursor, and it is a cursor itself, with its gaps closed.
 */
#pragma once

#include "pipeline/run/active.h"
#include "pipeline/run/task.h"

/* Types that the next task is expected to produce. */
typedef struct fl_expected_types {
    int count;
    fl_tensor *like;
    bool valid;
} fl_expected_types;

typedef struct fl_segment {
    fl_active active; /* Its cursor queues the input for the next task, and holds an epoch's end till then. */
    fl_sources sources;
    bool fills_cache;
    const fl_ordered *cycle; /* An endless repeat among its sources. */

    fl_task *first, *last;
    int64_t queued_tasks, queued_rows, queued_ends;
    size_t queued_bytes;
    int64_t gap_length;
    fl_item gaps; /* What came with the rows dropped since the last item left. */

    fl_row_allocator allocator;
    fl_expected_types row, result; /* Of a row; of a batch after the ops that follow it. */
    size_t row_bytes;
    int64_t run_rows; /* How many rows take long enough to be worth a claim. */

    /* If its input is a counter, and its cursor has no `inner`. */
    fl_place next;
    int64_t reached, hinted;
    bool reached_end, counting;

    /* If it `is_rationed`, it neither queues nor hints at this item or a later one. A restore leaves none. */
    bool is_rationed;
    fl_place ration;

    /* For pipeline/run/scout.h. */
    bool has_tried_scout, has_scout;
    int64_t moves;         /* How often it has been restored. */
    fl_place cleared;      /* The first item that must wait for the scout. */
    int64_t starved_since; /* When the workers ran out of other items; or 0. */
} fl_segment;

/* `input` is NULL for a counter. NULL when memory runs out. */
fl_segment *fl_segment_create(const fl_sources *sources, fl_cursor *input, fl_executor *executor);

/* Let it go on up to there. It takes the executor's lock. */
void fl_segment_ration(fl_segment *segment, fl_place end);

/* How far into that epoch it may go. */
static inline int64_t fl_segment_limit(const fl_segment *segment, int64_t epoch)
{
    if (!segment->is_rationed || epoch < segment->ration.epoch)
        return FL_ENDLESS;
    return epoch == segment->ration.epoch ? segment->ration.index : 0;
}

/* What segment.c, task_queue.c and runs.c share. */

/* The segment's work(): claim a run of rows, compute it, and learn from it. */
bool fl_segment_work(fl_active *active, fl_worker *worker);

typedef enum fl_queued {
    FL_QUEUED_NONE,
    FL_QUEUED_TASK,
    FL_QUEUED_UNCOUNTED /* The input must be counted further first. */
} fl_queued;

/* Queue one more task, if there is input and room for it. */
fl_queued fl_segment_queue_task(fl_segment *segment);

/* The position up to which a segment wants its counter's rows counted and hinted. */
int64_t fl_segment_horizon(const fl_segment *segment);

/* Free a task that has left the queue, and that no worker is in. */
static inline void fl_segment_free_task(fl_segment *segment, fl_task *task)
{
    segment->active.unfinished -= !task->done;
    fl_task_free(task);
}
