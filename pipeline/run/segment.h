/*
 * A segment is a stretch of a plan that runs in parallel: a queue of tasks that finish in any order and leave
 * in order. Its input is a counter or a cursor, and it is a cursor itself, with its gaps closed.
 * Only fl_run_do() is called without the executor's lock.
 */
#pragma once

#include "pipeline/run/task.h"

/* What the segments of one plan share. */
typedef struct fl_executor_shared {
    fl_pool *pool;
    int workers;
    size_t prefetch_bytes; /* For each segment. */
    bool needs_wakeup; /* A task has finished or left, so a sleeping thread may now have something to do. */
    fl_status failure; /* Of no row in particular, such as a lack of memory for a task. It ends the plan. */
    fl_error error;
} fl_executor_shared;

/* Types that the next task is expected to produce. */
typedef struct fl_expected_types {
    int count;
    fl_tensor *like;
    bool valid;
} fl_expected_types;

typedef struct fl_segment {
    fl_cursor cursor; /* Its `inner` is the segment's input, or NULL in the first segment. */
    struct fl_segment *upstream;
    fl_recipe recipe;
    fl_executor_shared *shared;
    bool fills_cache;
    const fl_ordered *cycle; /* An endless repeat among its sources. */

    fl_task *first, *last;
    int64_t queued_tasks, queued_rows;
    size_t queued_bytes;
    int64_t gap_length;
    fl_item gaps; /* What came with the rows dropped since the last item left. */

    fl_row_allocator allocator;
    fl_expected_types row, result; /* Of a row; of a batch after the ops that follow it. */
    size_t row_bytes;
    int64_t run_rows; /* How many rows take long enough to be worth a claim. */

    /* In the first segment. */
    fl_place next;
    int64_t first_epoch, end_epoch;
    int64_t reached, hinted;
    bool reached_end, counting;

    /* In a later one. */
    fl_queue gathered;
    fl_item ending;
} fl_segment;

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

/* The segment is freed with the arena, once no worker is running. */
FL_NODISCARD fl_status fl_segment_create(const fl_recipe *recipe, fl_cursor *input,
                                         fl_executor_shared *shared, fl_arena *arena, fl_segment **out,
                                         fl_error *err);

/* False if there is nothing to do just now. */
bool fl_segment_claim(fl_segment *segment, fl_run *run);
void fl_run_do(fl_run *run, fl_context *context, fl_row_allocator *allocator);
void fl_run_finish(const fl_run *run, fl_context *context);

/* Queue one more task if there is input and room for it, or ask for more input to be counted. In intake.c. */
typedef enum fl_intake {
    FL_INTAKE_NONE,
    FL_INTAKE_QUEUED,
    FL_INTAKE_UNCOUNTED
} fl_intake;

fl_intake fl_segment_take_in(fl_segment *segment);

/* The position up to which the first segment wants its input counted and hinted. */
int64_t fl_segment_horizon(const fl_segment *segment);
