#include "model/op.h"

typedef struct duplicate_params {
    const char *output_column;
} duplicate_params;

static fl_status duplicate_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const char *name = ((const duplicate_params *)params)->output_column;
    fl_arena *arena = &binding->environment->arena;
    const char *suffix = binding->node->def->copy_suffix;
    if (!name && !(name = fl_arena_printf(arena, "%s%s", binding->in.columns->name, suffix)))
        return fl_fail_memory(err);
    fl_group group = fl_schema_firm_group(binding->row, binding->slots[0]);
    fl_status status = fl_bind_group(binding, &group, err);
    const fl_schema *in = binding->state = &binding->in;
    fl_schema *out = &binding->out;
    out->count = 0;
    for (int i = 0; i < in->count && status == FL_OK; i++) {
        status = fl_schema_add_like(out, arena, in->columns[i].name, &in->columns[i], err);
        if (status == FL_OK)
            status = i == 0                ? fl_schema_add_like(out, arena, name, in->columns, err)
                     : i == group.validity ? fl_schema_add_validity(out, arena, 1, err)
                                           : fl_schema_add_offsets(out, arena, 1, FL_ANY_SIZE, err);
        if (status == FL_OK)
            out->columns[out->count - 1].type = in->columns[i].type;
    }
    if (status == FL_OK)
        out->columns[1].role = FL_COLUMN_VALUES;
    return status;
}

/* No op writes its input, so the two can share their bytes. */
static fl_status duplicate_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    for (int i = 0; i < ((const fl_schema *)state)->count; i++, out += 2)
        out[0] = out[1] = in[i];
    return FL_OK;
}

const fl_def fl_op_duplicate = {
    .name = "duplicate",
    .summary = "Make two columns of one. As in MindSpore, the two come first in the row.",
    .matches = "Its input, exactly",
    .version = 1,
    .keeps_shapes = true,
    .params =
        (const fl_param[]){
            FL_PARAM(TEXT, duplicate_params, output_column,
                     .help = "The copy's name; by default COLUMN_copy."),
            { 0 },
        },
    .bind = duplicate_bind,
    .apply = duplicate_apply,
    .copy_suffix = "_copy",
    .general = true,
};
