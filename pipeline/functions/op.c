#include "model/op.h"
#include "pipeline/functions/call.h"

typedef struct call_params {
    const char *function, *version, *identity;
    fl_texts output_columns;
} call_params;

static fl_status call_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const call_params *p = params;
    fl_arena *arena = &binding->environment->arena;
    fl_callee *callee = fl_arena_new(arena, 1, sizeof *callee);
    if (!callee)
        return fl_fail_memory(err);
    binding->state = callee;
    for (int i = 0; i < binding->out.count; i++) {
        binding->out.columns[i].type = (fl_type){ FL_ANY_DTYPE, FL_ANY_RANK };
        binding->out.columns[i].is_binary = false;
        fl_column_forget_pixels(&binding->out.columns[i]);
    }
    fl_status status =
        p->output_columns.count ? fl_schema_of_names(p->output_columns, arena, &binding->out, err) : FL_OK;
    return status == FL_OK ? fl_callee_bind(callee, p->function, &binding->in, binding->out.count,
                                            binding->environment, err)
                           : status;
}

static fl_status call_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    return fl_callee_apply(state, in, out, context);
}

static const char *call_version(const void *params)
{
    const call_params *p = params;
    return p->version ? p->version : p->identity;
}

const fl_def fl_op_call = {
    .name = "call",
    .summary = "Replace columns by what a program's function makes of them.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_FUNCTION(call_params),
            FL_PARAM(
                TEXTS, call_params, output_columns, .min_count = 1, .max_count = FL_MAX_COLUMNS,
                .help =
                    "The outputs' names; by default the inputs'. If their number differs, they come first."),
            FL_PARAM_VERSION(call_params),
            FL_PARAM_IDENTITY(call_params),
            { 0 },
        },
    .bind = call_bind,
    .apply = call_apply,
    .inputs = FL_SOME_COLUMNS,
    .declared_version = call_version,
};
