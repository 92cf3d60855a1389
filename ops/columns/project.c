#include "model/op.h"

typedef struct project_params {
    fl_texts columns;
} project_params;

typedef struct project {
    int count;
    int slots[];
} project;

static fl_status project_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const fl_texts *names = &((const project_params *)params)->columns;
    fl_arena *arena = &binding->environment->arena;
    project *self = fl_arena_new(arena, 1, sizeof *self + (size_t)names->count * sizeof *self->slots);
    fl_status status = self ? FL_OK : fl_fail_memory(err);
    binding->state = self;
    binding->out.count = 0;
    for (int i = 0; i < names->count && status == FL_OK; i++) {
        status = fl_schema_find(&binding->in, names->values[i], &self->slots[self->count++], err);
        if (status == FL_OK)
            status = fl_schema_add_like(&binding->out, arena, names->values[i],
                                        &binding->in.columns[self->slots[i]], err);
    }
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
    .summary = "Keep only some columns, in the order given.",
    .version = 1,
    .params_size = sizeof(project_params),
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
