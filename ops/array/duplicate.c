#include "model/op.h"

typedef struct duplicate_params {
    const char *output_column;
} duplicate_params;

static fl_status duplicate_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const char *name = ((const duplicate_params *)params)->output_column;
    fl_arena *arena = &binding->environment->arena;
    const fl_column *original = binding->in.columns;
    if (!name)
        name = fl_arena_printf(arena, "%s_copy", original->name);
    return name ? fl_schema_add_like(&binding->out, arena, name, original, err) : fl_fail_memory(err);
}

/* No op writes its input, so the two can share their bytes. */
static fl_status duplicate_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    out[0] = out[1] = *in;
    return FL_OK;
}

const fl_def fl_op_duplicate = {
    .name = "duplicate",
    .summary = "Make two columns of one. As in MindSpore, the two come first in the row.",
    .matches = "Its input, exactly",
    .version = 1,
    .params_size = sizeof(duplicate_params),
    .params =
        (const fl_param[]){
            FL_PARAM(TEXT, duplicate_params, output_column,
                     .help = "The copy's name; by default COLUMN_copy."),
            { 0 },
        },
    .bind = duplicate_bind,
    .apply = duplicate_apply,
    .general = true,
};
