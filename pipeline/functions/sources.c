/* Rows from a program's function: by number, or in sequence. */
#include <inttypes.h>
#include <stdio.h>

#include "model/sequential.h"
#include "pipeline/functions/call.h"

typedef struct source_params {
    const char *function, *version, *identity;
    fl_texts columns;
    int64_t rows;
    bool batched, in_memory;
} source_params;

typedef struct function_source {
    fl_source source;
    fl_callee callee;
    int64_t rows;
} function_source;

static fl_status function_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    fl_status status = fl_row_begin(source, request, context, row);
    if (status != FL_OK)
        return status;
    status = fl_callee_make_row(&((function_source *)source)->callee, request, source->sequential != NULL,
                                row, context);
    if (status < 0)
        fl_row_blame(row, &context->error);
    return status;
}

static fl_status generator_next(fl_source *source, fl_place place, fl_row_allocator *allocator,
                                fl_context *context, fl_item *item)
{
    fl_row row;
    fl_status status = function_get(source, &(fl_request){ place }, context, &row);
    return status == FL_OK ? fl_row_allocator_copy(allocator, &row, item, &context->error) : status;
}

static fl_status function_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    *count = FL_MIN(wanted, ((function_source *)source)->rows);
    return FL_OK;
}

/* The job's text holds all that is known of it. */
static void function_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
}

static void function_describe(const fl_source *source, int64_t index, char *text, size_t capacity)
{
    const char *name = ((const function_source *)source)->callee.function->name;
    if (index < 0)
        snprintf(text, capacity, "%s", name);
    else
        snprintf(text, capacity, "%s, row %" PRId64, name, index);
}

static fl_status open_source(const source_params *p, int64_t rows, fl_environment *environment,
                             fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = { .get = function_get,
                                               .reach = function_reach,
                                               .identity = function_identity };
    static const fl_reader reader = { function_describe };
    function_source *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (function_source){ { &methods, &reader, .counted = true }, .rows = rows };
    *out = &self->source;
    fl_status status = fl_schema_of_names(p->columns, &environment->arena, &self->source.schema, err);
    self->source.is_in_memory = p->in_memory;
    self->source.schema.batch_rank = p->batched && environment->writing;
    return status == FL_OK ? fl_callee_bind(&self->callee, p->function, &(fl_schema){ 0 }, p->columns.count,
                                            environment, err)
                           : status;
}

static fl_status open_indexed(const void *params, fl_source *const *jobs, fl_environment *environment,
                              fl_source **out, fl_error *err)
{
    return open_source(params, ((const source_params *)params)->rows, environment, out, err);
}

static fl_status open_generator(const void *params, fl_source *const *jobs, fl_environment *environment,
                                fl_source **out, fl_error *err)
{
    const source_params *p = params;
    fl_status status = open_source(p, p->rows < 0 ? FL_ENDLESS : p->rows, environment, out, err);
    if (status != FL_OK)
        return status;
    static const fl_sequential sequential = { generator_next };
    (*out)->sequential = &sequential;
    return FL_OK;
}

static const char *source_version(const void *params)
{
    const source_params *p = params;
    return p->version ? p->version : p->identity;
}

#define PARAM_COLUMNS                                                                                        \
    FL_PARAM(TEXTS, source_params, columns, .required = true, .min_count = 1, .max_count = FL_MAX_COLUMNS,   \
             .help = "The names of the function's outputs.")

#define PARAM_BATCHED                                                                                        \
    FL_PARAM(BOOL, source_params, batched, .preset = "false", .incidental = true, .is_addition = true,       \
             .help = "Each item is a batch, which an output takes apart.")

const fl_def fl_source_function_source = {
    .role = FL_ROLE_SOURCE,
    .name = "function_source",
    .summary = "Rows that a program's function gives by number, in any order.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_FUNCTION(source_params),
            PARAM_COLUMNS,
            FL_PARAM(INT, source_params, rows, .required = true, .max = 1e18, .help = "How many there are."),
            FL_PARAM_VERSION(source_params),
            FL_PARAM_IDENTITY(source_params),
            PARAM_BATCHED,
            FL_PARAM(BOOL, source_params, in_memory, .preset = "false", .incidental = true,
                     .is_addition = true,
                     .help = "The function only copies its rows, so `cache: auto` does not keep them again."),
            { 0 },
        },
    .declared_version = source_version,
    .open = open_indexed,
};

const fl_def fl_source_generator = {
    .role = FL_ROLE_SOURCE,
    .name = "generator",
    .summary = "Rows that a program's function gives one after another, until it ends the epoch.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_FUNCTION(source_params),
            PARAM_COLUMNS,
            PARAM_BATCHED,
            FL_PARAM(INT, source_params, rows, .preset = "-1", .min = -1, .max = 1e18, .incidental = true,
                     .is_addition = true,
                     .help = "How many it gives in an epoch, if that is known. It serves only to tell the "
                             "job's length."),
            { 0 },
        },
    .open = open_generator,
    .may_read_in_sequence = true,
};
