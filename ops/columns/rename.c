#include <string.h>

#include "model/annotation.h"
#include "model/op.h"

typedef struct rename_params {
    fl_texts input_columns, output_columns;
} rename_params;

/* NAME_offsets and NAME_valid follow NAME, unless the job has named them itself. */
static void rename_group(fl_binding *binding, int slot)
{
    const fl_group group = fl_schema_firm_group(&binding->in, slot);
    const char *before = binding->in.columns[slot].name, *after = binding->out.columns[slot].name;
    for (int i = 0; i <= group.depth; i++) {
        int part = i < group.depth ? group.offsets[i] : group.validity;
        const char *name = part >= 0 ? binding->in.columns[part].name : NULL;
        if (name && binding->out.columns[part].name == name && strncmp(name, before, strlen(before)) == 0)
            binding->out.columns[part].name =
                fl_arena_printf(&binding->environment->arena, "%s%s", after, name + strlen(before));
    }
}

static fl_status rename_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const rename_params *p = params;
    if (p->input_columns.count != p->output_columns.count)
        return fl_fail(err, FL_ERR_JOB,
                       "there are %d input_columns and %d output_columns; give one new name for each",
                       p->input_columns.count, p->output_columns.count);
    for (int i = 0, slot; i < p->input_columns.count; i++) {
        fl_status status = fl_schema_find(&binding->in, p->input_columns.values[i], &slot, err);
        if (status != FL_OK)
            return status;
        if (binding->out.columns[slot].name != binding->in.columns[slot].name)
            return fl_fail(err, FL_ERR_JOB, "the column '%s' is named twice; use duplicate to copy it",
                           p->input_columns.values[i]);
        binding->out.columns[slot].name = p->output_columns.values[i];
    }
    for (int i = 0; i < p->input_columns.count; i++)
        rename_group(binding, fl_schema_slot(&binding->in, p->input_columns.values[i]));
    for (fl_column *column = binding->out.columns; column < binding->out.columns + binding->out.count;
         column++) {
        int parent = column->role ? fl_schema_slot(&binding->in, column->parent) : -1;
        if (parent >= 0)
            column->parent = binding->out.columns[parent].name;
    }
    fl_schema_rename_annotated(&binding->in, &binding->out);
    binding->state = &binding->in;
    return binding->environment->arena.failed ? fl_fail_memory(err) : FL_OK;
}

static fl_status rename_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    memcpy(out, in, (size_t)((const fl_schema *)state)->count * sizeof *in);
    return FL_OK;
}

const fl_def fl_op_rename = {
    .name = "rename",
    .summary = "Give columns other names. They keep their places, and their offsets and validities follow.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(TEXTS, rename_params, input_columns, .required = true, .min_count = 1,
                     .help = "The present names."),
            FL_PARAM(TEXTS, rename_params, output_columns, .required = true, .min_count = 1,
                     .help = "The new ones."),
            { 0 },
        },
    .bind = rename_bind,
    .apply = rename_apply,
    .inputs = FL_OWN_COLUMNS,
    .moves_only = true,
};
