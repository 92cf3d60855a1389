#include "model/regroup.h"
#include "pipeline/functions/call.h"

typedef struct hooks_params {
    const char *function;
    int64_t step_size;
    fl_nodes stages;
} hooks_params;

typedef struct hooks {
    fl_callee callee;
    int64_t step_size;
} hooks;

/* The first turn only waits for the ops to finish the rows so far. */
static fl_status call_hook(const void *state, fl_bundler *bundler, fl_context *context)
{
    fl_call call = { &((const hooks *)state)->callee, context, .place = bundler->next };
    return bundler->turn == 0 ? FL_AGAIN : fl_call_run(&call, bundler->row ? bundler->row->columns : NULL);
}

static fl_status pass_row(const void *state, fl_bundler *bundler, fl_context *context)
{
    int64_t step_size = ((const hooks *)state)->step_size, number = bundler->next.index;
    bool starts_step = number == 0 || (step_size > 0 && number % step_size == 0);
    fl_status status = starts_step ? call_hook(state, bundler, context) : FL_OK;
    if (status == FL_OK)
        fl_bundler_give(bundler, bundler->row);
    return status;
}

static fl_status hooks_bind(const void *params, fl_regrouping *how, fl_error *err)
{
    const hooks_params *p = params;
    hooks *self = fl_arena_new(&how->environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    self->step_size = p->step_size;
    how->state = self;
    how->decide = pass_row;
    how->end = call_hook;
    how->size = 1;
    how->may_block = true; /* A hook may wait for the trainer. */
    how->stages = p->stages;
    return fl_callee_bind(&self->callee, p->function, &how->in, 0, how->environment, err);
}

const fl_def fl_stage_hooks = {
    .role = FL_ROLE_REGROUP,
    .name = "hooks",
    .summary = "Run ops, and call a program's function between their steps, while none of them is running.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_FUNCTION(hooks_params),
            FL_PARAM(INT, hooks_params, step_size, .preset = "0", .max = 1e18,
                     .help = "Rows in a step. With 0, a step is a whole epoch."),
            FL_PARAM(STAGES, hooks_params, stages, .help = "The ops."),
            { 0 },
        },
    .may_read_in_sequence = true,
    .regroup = hooks_bind,
};
