#include <string.h>

#include "readers/combined/parts.h"

typedef struct zip_params {
    fl_nodes jobs;
} zip_params;

static fl_status zip_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const fl_parts *self = (const fl_parts *)source;
    fl_tensor *columns = fl_arena_alloc(&context->scratch, (size_t)source->schema.count * sizeof *columns);
    if (!columns)
        return fl_fail_memory(&context->error);
    fl_request inner = *request;
    for (int i = 0, slot = 0; i < self->count; i++) {
        fl_row part;
        inner.slots = request->slots ? request->slots + slot : NULL;
        inner.wanted = request->wanted ? request->wanted + slot : NULL;
        fl_status status = fl_source_get(self->parts[i], &inner, context, &part);
        if (status != FL_OK)
            return status;
        memcpy(columns + slot, part.columns, (size_t)part.count * sizeof *columns);
        slot += part.count;
        if (i == 0)
            *row = part;
    }
    row->columns = columns;
    row->count = source->schema.count;
    return FL_OK;
}

/* A row goes by its first part. */
static fl_source *zip_resolve(const fl_source *source, fl_place *place)
{
    return ((const fl_parts *)source)->parts[0];
}

static void zip_hint(fl_source *source, fl_place place, fl_context *context)
{
    const fl_parts *self = (const fl_parts *)source;
    for (int i = 0; i < self->count; i++)
        fl_source_hint(self->parts[i], place, context);
}

static fl_status join_part(fl_parts *self, int job, fl_arena *arena, fl_error *err)
{
    const fl_source *part = self->parts[job];
    if (part->has_gaps)
        return fl_fail(err, FL_ERR_JOB,
                       "job %d leaves rows out, which would pair the wrong ones; move its filter or on_error "
                       "to the outer job",
                       job);
    self->rows = FL_MIN(self->rows, self->lengths[job]);
    fl_status status = FL_OK;
    for (const fl_column *column = part->schema.columns;
         column < part->schema.columns + part->schema.count && status == FL_OK; column++) {
        if (fl_schema_slot(&self->source.schema, column->name) >= 0)
            return fl_fail(err, FL_ERR_JOB, "job %d repeats the column '%s'; give it a rename or project",
                           job, column->name);
        status = fl_schema_add_like(&self->source.schema, arena, column->name, column, err);
    }
    return status;
}

static fl_status zip_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                          fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = { FL_PARTS_METHODS, .get = zip_get, .hint = zip_hint,
                                               .resolve = zip_resolve };
    fl_parts *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *out = &self->source;
    fl_status status = fl_parts_begin(self, &methods, jobs, ((const zip_params *)params)->jobs.count,
                                      &environment->arena, err);
    if (status != FL_OK)
        return status;
    self->rows = FL_ENDLESS;
    self->source.resamples |= self->source.varies; /* Its pairs then change. */
    self->source.schema.batch_rank = jobs[0]->schema.batch_rank;
    for (int i = 0; i < self->count && status == FL_OK; i++)
        status = join_part(self, i, &environment->arena, err);
    return status;
}

const fl_def fl_source_zip = {
    .role = FL_ROLE_SOURCE,
    .name = "zip",
    .summary = "Several jobs' columns side by side, until the shortest ends. Their names must differ.",
    .version = 1,
    .params_size = sizeof(zip_params),
    .params =
        (const fl_param[]){
            FL_PARAM_JOBS(zip_params),
            { 0 },
        },
    .open = zip_open,
    .regroups = true,
};
