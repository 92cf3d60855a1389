#include "model/op.h"
#include "model/annotation.h"
#include "pipeline/functions/call.h"

typedef enum geometry {
    UNKNOWN,
    KEPT,
    CHANGED
} geometry;

typedef struct call_params {
    const char *function, *version, *identity;
    fl_texts output_columns;
    int geometry;
} call_params;

/*
 * A function that gets an image without its annotations may leave them behind. Where the job has only named
 * them on some ops, and nothing is known against the function, it most likely changes colours.
 */
static fl_status check_annotations(const call_params *p, const fl_binding *binding, fl_error *err)
{
    for (int i = 0; i < binding->in.count && p->geometry != KEPT; i++) {
        const char *image = binding->in.columns[i].name;
        const fl_column *left = fl_annotation_left_out(binding->row, image, &binding->in);
        if (!left)
            continue;
        fl_error fault;
        fl_error_set(&fault, "it %s '%s' away from the %s '%s'; give it that column too, or %s",
                     p->geometry == CHANGED ? "would move" : "may move", image,
                     fl_annotation_noun(left->annotation.kind), left->name,
                     p->geometry == CHANGED ? "use feedline's own op, which moves both"
                                            : "if it moves no pixel, mark it with "
                                              "transforms.keeps_geometry(), or `geometry: kept` in a job");
        if (p->geometry == CHANGED || !left->annotation.is_inferred)
            return fl_fail(err, FL_ERR_JOB, "%s", fault.message);
        fl_warn(binding->environment, "%s: %s", fl_node_subject(binding->node).message, fault.message);
    }
    return FL_OK;
}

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
    fl_schema_keep_annotations(&binding->in, &binding->out);
    if (status == FL_OK)
        status = check_annotations(p, binding, err);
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
            FL_PARAM(CHOICE, call_params, geometry, .preset = "unknown", .incidental = true,
                     .is_addition = true,
                     .choices = (const char *const[]){ "unknown", "kept", "changed", NULL },
                     .help = "Whether the function leaves an image's pixels in their places, as a change of "
                             "colours does. "
                             "Only then may it get an image without its annotations."),
            { 0 },
        },
    .bind = call_bind,
    .apply = call_apply,
    .inputs = FL_SOME_COLUMNS,
    .declared_version = call_version,
};
