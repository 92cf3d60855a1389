#include "pipeline/run/task.h"

#include <stdlib.h>

fl_task *fl_task_create(int64_t rows, int64_t output_count, fl_item *inputs)
{
    fl_task *task = calloc(1, sizeof *task + (size_t)output_count * sizeof(fl_item));
    if (!task) {
        fl_items_free(inputs, rows);
        return NULL;
    }
    task->rows = rows;
    task->output_count = output_count;
    task->inputs = inputs;
    return task;
}

/* What an input brought with it comes before whatever its row adds. */
static void pass_on(fl_item *input, fl_context *context)
{
    fl_counters_move(context->counters, input->counters);
    fl_effects_move(&context->effects, &input->effects);
}

static fl_request begin_row(const fl_task *task, int64_t number, fl_context *context,
                            fl_row_allocator *allocator)
{
    fl_item *input = task->inputs ? &task->inputs[number] : NULL;
    fl_arena_reset(&context->scratch);
    if (input && input->bundle)
        fl_item_assemble(input, allocator, context);
    if (input)
        pass_on(input, context);
    return (fl_request){ .place = { task->first_row.epoch, task->first_row.index + number },
                         .upstream = input };
}

void fl_task_fill_batch(fl_task *task, int64_t first, int64_t count, fl_context *context,
                        fl_row_allocator *allocator)
{
    for (int64_t i = first, end; i < first + count;) {
        end = FL_MIN(i + FL_MOST_AT_ONCE, first + count);
        fl_arena_reset(&context->scratch);
        if (!task->inputs)
            i += fl_stack_fill_many(&task->stack, i, end - i,
                                    (fl_place){ task->first_row.epoch, task->first_row.index + i }, context);
        for (; i < end; i++) {
            fl_request request = begin_row(task, i, context, allocator);
            fl_stack_fill(&task->stack, i, &request, context, allocator);
            if (task->inputs)
                fl_item_release(&task->inputs[i]);
        }
    }
}

static bool is_same_row(const fl_row *a, const fl_row *b)
{
    bool same = a->count == b->count && fl_types_match(a->columns, b->columns, a->count);
    for (int i = 0; same && i < a->count; i++)
        same = a->columns[i].data == b->columns[i].data;
    return same;
}

/* Makes `out` the answer to a request. If it has a block, that is offered as the row's slots. */
static void compute(fl_source *source, fl_request *request, fl_context *context, fl_row_allocator *allocator,
                    fl_item *out)
{
    fl_row row;
    request->slots = out->block ? out->row.columns : NULL;
    fl_status status = fl_source_get(source, request, context, &row);
    if (status == FL_OK && request->upstream && is_same_row(&row, &request->upstream->row)) {
        fl_block_release(out->block);
        out->block = fl_block_retain(request->upstream->block);
        out->row = request->upstream->row;
    } else if (status == FL_OK) {
        status = fl_row_allocator_copy(allocator, &row, out, &context->error);
    }
    out->status = status;
    if (status < 0)
        fl_item_fail(out, status, &context->error);
    fl_item_collect(out, context);
}

bool fl_task_assemble(fl_task *task, const fl_sources *sources, fl_context *context,
                      fl_row_allocator *allocator)
{
    fl_item *out = &task->outputs[0], stacked = { 0 };
    fl_arena_reset(&context->scratch);
    fl_stack_finish(&task->stack, task->bundle, context, allocator, &stacked);
    pass_on(&stacked, context);
    compute(sources->top, &(fl_request){ .place = task->place, .upstream = &stacked }, context, allocator,
            out);
    bool changed = out->status == FL_OK && out->row.columns != stacked.row.columns;
    fl_item_release(&stacked);
    return changed;
}

size_t fl_task_fill_rows(fl_task *task, const fl_sources *sources, const fl_tensor *known,
                         fl_context *context, fl_row_allocator *allocator)
{
    size_t bytes = 0;
    for (int64_t i = 0; i < task->rows; i++) {
        fl_item *out = &task->outputs[i];
        fl_request request = begin_row(task, i, context, allocator);
        if (known &&
            fl_row_allocator_reserve(allocator, known, sources->top->schema.count, out, NULL) != FL_OK)
            known = NULL; /* Keeping the row will report it. */
        compute(sources->top, &request, context, allocator, out);
        if (task->inputs)
            fl_item_release(&task->inputs[i]);
        bytes += fl_kept_bytes(out->row.columns, out->row.count);
    }
    return bytes;
}

void fl_task_free(fl_task *task)
{
    for (int64_t i = task->taken; i < task->output_count; i++)
        fl_item_release(&task->outputs[i]);
    fl_items_free(task->inputs, task->rows);
    fl_stack_free(&task->stack);
    free(task);
}
