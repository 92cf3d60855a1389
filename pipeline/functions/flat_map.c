#include "model/regroup.h"
#include "pipeline/functions/call.h"

typedef struct flat_map_params {
    const char *function;
    fl_texts output_columns;
    bool in_turn;
} flat_map_params;

/* One row at each call, so that a row which becomes many, or endless ones, needs no more memory. */
static fl_status next_row(const void *state, fl_bundler *bundler, fl_context *context)
{
    const fl_callee *callee = state;
    fl_row row = *bundler->row;
    row.count = callee->outputs;
    if (!(row.columns = fl_arena_new(&context->scratch, (size_t)row.count, sizeof *row.columns)))
        return fl_fail_memory(&context->error);
    fl_call call = { callee,
                     context,
                     row.columns,
                     { bundler->next.epoch, bundler->turn },
                     fl_key((uint64_t)row.key.epoch, (uint64_t)row.key.index),
                     .may_end = true,
                     .lane = bundler->lane + 1 };
    fl_status status = fl_call_run(&call, bundler->row->columns);
    if (status < 0)
        fl_row_blame(&row, &context->error);
    if (status != FL_OK)
        return status == FL_END ? FL_OK : status;
    row.key.index = (int64_t)fl_key((uint64_t)row.key.index, (uint64_t)bundler->turn);
    row.samples = 1;
    fl_bundler_give(bundler, &row);
    return FL_AGAIN;
}

static fl_status flat_map_bind(const void *params, fl_regrouping *how, fl_error *err)
{
    const flat_map_params *p = params;
    fl_arena *arena = &how->environment->arena;
    fl_callee *callee = fl_arena_new(arena, 1, sizeof *callee);
    if (!callee)
        return fl_fail_memory(err);
    how->state = callee;
    how->decide = next_row;
    how->is_uneven = how->restarts = true;
    how->has_lanes = !p->in_turn;
    how->out.batch_rank = 0;
    fl_status status = fl_schema_of_results(p->output_columns, &how->in, arena, &how->out, err);
    return status == FL_OK
               ? fl_callee_bind(callee, p->function, &how->in, how->out.count, how->environment, err)
               : status;
}

const fl_def fl_stage_flat_map = {
    .role = FL_ROLE_REGROUP,
    .name = "flat_map",
    .summary = "Replace each row by the rows that a program's function makes of it, which may be none.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_FUNCTION(flat_map_params),
            FL_PARAM(TEXTS, flat_map_params, output_columns, .required = true, .min_count = 1,
                     .max_count = FL_MAX_COLUMNS, .help = "The names of the function's outputs."),
            FL_PARAM(BOOL, flat_map_params, in_turn, .preset = "false", .incidental = true,
                     .help = "Finish with each row before the next is begun. Otherwise several are at once."),
            { 0 },
        },
    .may_read_in_sequence = true,
    .regroup = flat_map_bind,
};
