/* Batches whose size, or some of whose columns, a program's function makes. */
#include <inttypes.h>

#include "pipeline/batching/batcher.h"
#include "pipeline/functions/call.h"
#include "pipeline/handoff.h"

typedef struct batch_params {
    int64_t batch_size;
    const char *size_function, *function;
    fl_texts input_columns, output_columns, ragged;
    bool drop_remainder;
} batch_params;

typedef struct function_batch {
    int64_t size;
    fl_callee sizer, maker; /* Either may be zeroed. */
    fl_batcher batcher;     /* Of the columns that the function does not get. */
    int *slots;             /* In a row: the function's columns, and then the batcher's. */
    int *places;            /* In a batch: the function's outputs, and then the batcher's. */
    int count;              /* Of a batch's columns. */
} function_batch;

/* The bundler's note is the size of the open batch. */
static fl_status count_row(const void *state, fl_bundler *bundler, fl_context *context)
{
    const function_batch *self = state;
    int64_t size = bundler->note ? bundler->note : self->size;
    fl_status status = size ? FL_OK : fl_callee_ask_number(&self->sizer, bundler->next, &size, context);
    if (status != FL_OK)
        return status;
    if (size < 1)
        return fl_fail(&context->error, FL_ERR_USAGE,
                       "the function '%s' gave %" PRId64 ", and a batch_size is 1 or more",
                       self->sizer.function->name, size);
    bundler->note = fl_bundler_add(bundler, 0, (fl_row_span){ 0 }) < size ? size : 0;
    if (bundler->note == 0)
        fl_bundler_close(bundler, 0);
    return FL_OK;
}

/* `rows` get the batcher's columns, and the call the function's. */
static bool divide(const function_batch *self, const fl_bundle *bundle, fl_row *rows, fl_call *call,
                   fl_arena *scratch)
{
    for (int64_t i = 0; i < bundle->count && !scratch->failed; i++) {
        rows[i] = bundle->rows[i];
        fl_tensor *columns = fl_arena_new(scratch, (size_t)rows[i].count, sizeof *columns);
        if (!columns)
            break;
        for (int slot = 0; slot < rows[i].count; slot++)
            columns[slot] = rows[i].columns[self->slots[slot]];
        call->rows[i] = fl_handoff_loan(columns, &self->maker.inputs, scratch);
        rows[i].columns = columns + self->maker.inputs.count;
    }
    return !scratch->failed;
}

static fl_status make_batch(const void *state, const fl_bundle *bundle, fl_tensor *out, fl_context *context)
{
    const function_batch *self = state;
    fl_arena *scratch = &context->scratch;
    fl_row *rows = fl_arena_new(scratch, (size_t)bundle->count, sizeof *rows);
    fl_tensor *made = fl_arena_new(scratch, (size_t)self->count, sizeof *made);
    fl_place key = bundle->rows->key;
    fl_call call = { &self->maker,
                     context,
                     made,
                     bundle->place,
                     fl_key((uint64_t)key.epoch, (uint64_t)key.index),
                     .rows = fl_arena_new(scratch, (size_t)bundle->count, sizeof(fl_batch *)),
                     .row_count = bundle->count };
    if (!rows || !made || !call.rows || !divide(self, bundle, rows, &call, scratch))
        return fl_fail_memory(&context->error);
    fl_status status = self->maker.function ? fl_call_run(&call, NULL) : FL_OK;
    if (status != FL_OK) {
        fl_row first = *bundle->rows;
        first.samples = bundle->count;
        fl_row_blame(&first, &context->error);
        return status;
    }
    status = fl_measure_rows(&self->batcher, rows, bundle->count, FL_ANY_SIZE, made + self->maker.outputs,
                             &context->error);
    for (int i = self->maker.outputs; i < self->count && status == FL_OK; i++) {
        fl_type type = made[i].type;
        status = fl_output(context, &made[i], &type);
    }
    if (status != FL_OK)
        return status;
    fl_stack_rows(&self->batcher, rows, bundle->count, made + self->maker.outputs);
    for (int i = 0; i < self->count; i++)
        out[self->places[i]] = made[i];
    return FL_OK;
}

/* The batcher cannot join offsets to values that the function replaces, nor the reverse. */
static fl_status check_groups(const fl_schema *row, const fl_schema *taken, fl_error *err)
{
    for (const fl_column *column = row->columns; column < row->columns + row->count; column++)
        if (column->role && !column->is_detachable &&
            (fl_schema_slot(taken, column->name) < 0) != (fl_schema_slot(taken, column->parent) < 0))
            return fl_fail(err, FL_ERR_JOB,
                           "'%s' and '%s' are parts of one nested column; name both in input_columns, or "
                           "neither",
                           column->parent, column->name);
    return FL_OK;
}

static fl_status choose_columns(function_batch *self, const batch_params *p, const fl_schema *row,
                                fl_arena *arena, fl_schema *taken, fl_schema *left, fl_error *err)
{
    fl_status status = FL_OK;
    int count = p->input_columns.count > 0 || !p->function ? p->input_columns.count : row->count;
    for (int i = 0, slot; i < count && status == FL_OK; i++) {
        const char *name = p->input_columns.count > 0 ? p->input_columns.values[i] : row->columns[i].name;
        status = fl_schema_find(row, name, &slot, err);
        if (status == FL_OK)
            status = fl_schema_add_like(taken, arena, name, &row->columns[slot], err);
        if (status == FL_OK)
            self->slots[i] = slot;
    }
    for (int slot = 0; slot < row->count && status == FL_OK; slot++) {
        if (fl_schema_slot(taken, row->columns[slot].name) >= 0)
            continue;
        self->slots[count + left->count] = slot;
        status = fl_schema_add_like(left, arena, row->columns[slot].name, &row->columns[slot], err);
    }
    fl_schema_detach_strays(taken);
    fl_schema_detach_strays(left);
    return status == FL_OK ? check_groups(row, taken, err) : status;
}

/* As for an op: with as many outputs as inputs the columns keep their places, and otherwise the outputs come
 * first. */
static fl_status place_columns(function_batch *self, const fl_schema *made, const fl_schema *stacked,
                               fl_regrouping *how, fl_error *err)
{
    fl_arena *arena = &how->environment->arena;
    self->count = made->count + stacked->count;
    self->places = fl_arena_new(arena, (size_t)self->count, sizeof *self->places);
    fl_column *columns = fl_arena_new(arena, (size_t)self->count, sizeof *columns);
    if (!self->places || !columns)
        return fl_fail_memory(err);
    for (int i = 0; i < self->count; i++) {
        self->places[i] = made->count == self->maker.inputs.count && i < how->in.count ? self->slots[i] : i;
        columns[self->places[i]] = i < made->count ? made->columns[i] : stacked->columns[i - made->count];
    }
    fl_status status = FL_OK;
    how->out = (fl_schema){ .batch_rank = stacked->batch_rank };
    for (int i = 0; i < self->count && status == FL_OK; i++)
        status = fl_schema_add_like(&how->out, arena, columns[i].name, &columns[i], err);
    return status;
}

static fl_status bind_maker(function_batch *self, const batch_params *p, const fl_schema *taken,
                            fl_environment *environment, fl_schema *made, fl_error *err)
{
    const char **names = fl_arena_new(&environment->arena, (size_t)taken->count, sizeof *names);
    if (!names)
        return fl_fail_memory(err);
    for (int i = 0; i < taken->count; i++)
        names[i] = taken->columns[i].name;
    fl_texts outputs = p->output_columns.count > 0 ? p->output_columns
                                                   : (fl_texts){ .count = taken->count, .values = names };
    fl_status status = fl_schema_of_results(outputs, taken, &environment->arena, made, err);
    return status == FL_OK ? fl_callee_bind(&self->maker, p->function, taken, made->count, environment, err)
                           : status;
}

static fl_status batch_bind(const void *params, fl_regrouping *how, fl_error *err)
{
    const batch_params *p = params;
    if ((p->batch_size > 0) == (p->size_function != NULL))
        return fl_fail(err, FL_ERR_JOB, "give either batch_size or size_function");
    if (!p->function && p->input_columns.count + p->output_columns.count > 0)
        return fl_fail(err, FL_ERR_JOB, "input_columns and output_columns are for a function");
    fl_arena *arena = &how->environment->arena;
    function_batch *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self || !(self->slots = fl_arena_new(arena, (size_t)how->in.count, sizeof *self->slots)))
        return fl_fail_memory(err);
    how->state = self;
    how->size = self->size = p->batch_size;
    how->decide = p->size_function || how->in_sequence ? count_row : NULL;
    how->drop_remainder = p->drop_remainder;
    how->restarts = true;
    how->assemble = make_batch;
    fl_schema taken = { 0 }, left = { .batch_rank = how->in.batch_rank }, made = { 0 }, stacked;
    fl_status status = choose_columns(self, p, &how->in, arena, &taken, &left, err);
    if (status == FL_OK && p->size_function)
        status = fl_callee_bind(&self->sizer, p->size_function, &(fl_schema){ 0 }, 1, how->environment, err);
    if (status == FL_OK && p->function)
        status = bind_maker(self, p, &taken, how->environment, &made, err);
    if (status == FL_OK)
        status = fl_batcher_init(&self->batcher, &left, p->ragged, arena, err);
    if (status == FL_OK)
        status = fl_foresee_batch(&self->batcher, arena, &stacked, err);
    return status == FL_OK ? place_columns(self, &made, &stacked, how, err) : status;
}

const fl_def fl_stage_function_batch = {
    .role = FL_ROLE_REGROUP,
    .name = "function_batch",
    .summary = "A batch whose size, or some of whose columns, a program's function gives.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, batch_params, batch_size, .min = 1, .max = INT32_MAX, .help = "Rows in a batch."),
            FL_PARAM(TEXT, batch_params, size_function, .names_function = true,
                     .help = "In place of batch_size: a function that gives it for each epoch and batch."),
            FL_PARAM(
                TEXT, batch_params, function, .names_function = true,
                .help =
                    "A function that makes whole columns from a batch's rows, which may differ in shape."),
            FL_PARAM(TEXTS, batch_params, input_columns, .max_count = FL_MAX_COLUMNS,
                     .help = "Those that it gets; by default all. The others are stacked."),
            FL_PARAM(
                TEXTS, batch_params, output_columns, .max_count = FL_MAX_COLUMNS,
                .help =
                    "The outputs' names; by default the inputs'. If their number differs, they come first."),
            FL_PARAM_DROP_REMAINDER(batch_params),
            FL_PARAM_RAGGED(batch_params),
            { 0 },
        },
    .may_read_in_sequence = true,
    .regroup = batch_bind,
};
