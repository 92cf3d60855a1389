#include "model/op.h"

typedef struct project_params {
    fl_texts columns;
} project_params;

typedef struct project {
    int count;
    int slots[];
} project;

static fl_status keep(project *self, fl_binding *binding, int slot, fl_error *err)
{
    const fl_column *column = &binding->in.columns[slot];
    self->slots[self->count++] = slot;
    return fl_schema_add_like(&binding->out, &binding->environment->arena, column->name, column, err);
}

static fl_status project_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const fl_texts *names = &((const project_params *)params)->columns;
    const fl_schema *in = &binding->in;
    project *self = fl_arena_new(&binding->environment->arena, 1,
                                 sizeof *self + (size_t)(names->count + in->count) * sizeof *self->slots);
    fl_status status = self ? FL_OK : fl_fail_memory(err);
    binding->state = self;
    binding->out.count = 0;
    for (int i = 0, slot; i < names->count && status == FL_OK; i++) {
        status = fl_schema_find(in, names->values[i], &slot, err);
        if (status == FL_OK)
            status = keep(self, binding, slot, err);
    }
    /* The list grows as it is walked, which brings in each level of offsets. */
    for (int i = 0; i < binding->out.count && status == FL_OK; i++)
        for (int slot = 0; slot < in->count && status == FL_OK; slot++)
            if (fl_column_follows(&in->columns[slot], binding->out.columns[i].name) &&
                fl_schema_slot(&binding->out, in->columns[slot].name) < 0)
                status = keep(self, binding, slot, err);
    return status;
}

static fl_status project_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const project *self = state;
    for (int i = 0; i < self->count; i++)
        out[i] = in[self->slots[i]];
    return FL_OK;
}

const fl_def fl_op_project = {
    .name = "project",
    .summary = "Keep only some columns, in the order given, and after them their offsets and validities.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(TEXTS, project_params, columns, .required = true, .min_count = 1,
                     .max_count = FL_MAX_COLUMNS, .help = "The columns to keep."),
            { 0 },
        },
    .bind = project_bind,
    .apply = project_apply,
    .inputs = FL_OWN_COLUMNS,
    .moves_only = true,
    .projects = true,
};
