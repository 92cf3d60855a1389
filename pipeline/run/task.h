/* A task is one batch, one stretch of unbatched rows, or an epoch's end. Workers do it in runs, unlocked. */
#pragma once

#include "pipeline/stages/bundled.h"
#include "pipeline/stages/stack.h"

/* The sources of one segment. Fixed at planning. */
typedef struct fl_sources {
    fl_source *top;
    const fl_bundled *bundled; /* The last batch, or the like, beneath `top`. NULL if there is none. */
} fl_sources;

typedef struct fl_task {
    struct fl_task *next;
    fl_place place;     /* Of its first output, in the segment's top source. */
    fl_place bundle;    /* The same in `bundled`. */
    fl_place first_row; /* In the source that its rows come from. */
    int64_t rows;
    fl_item *inputs; /* One for each row, if the segment follows a cursor. */
    fl_stack stack;  /* If the segment batches. */
    size_t bytes;    /* An estimate. */

    /* Under the executor's lock. */
    int64_t claimed, finished, taken;
    int running;
    bool assembling, done, abandoned;

    int64_t output_count;
    fl_item outputs[];
} fl_task;

/* Takes over `inputs`, which may be NULL, even if it returns NULL for lack of memory. */
fl_task *fl_task_create(int64_t rows, int64_t output_count, fl_item *inputs);

/* Compute some of a batch's rows. Their counts stay in the context. */
void fl_task_fill_batch(fl_task *task, int64_t first, int64_t count, fl_context *context,
                        fl_row_allocator *allocator);

/* Finish a filled batch and run the ops that follow it. True if those made new tensors. */
bool fl_task_assemble(fl_task *task, const fl_sources *sources, fl_context *context,
                      fl_row_allocator *allocator);

/* Compute all the rows of an unbatched task. `known` holds their types, or is NULL. Returns their bytes. */
size_t fl_task_fill_rows(fl_task *task, const fl_sources *sources, const fl_tensor *known,
                         fl_context *context, fl_row_allocator *allocator);

void fl_task_free(fl_task *task);
