#include "readers/combined/parts.h"

typedef struct concat_params {
    fl_nodes jobs;
} concat_params;

static fl_source *concat_resolve(const fl_source *source, fl_place *place)
{
    const fl_parts *self = (const fl_parts *)source;
    int part = 0;
    for (; place->index >= self->lengths[part]; part++)
        place->index -= self->lengths[part];
    return self->parts[part];
}

static fl_status concat_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    fl_request inner = *request;
    fl_source *part = concat_resolve(source, &inner.place);
    fl_status status = fl_source_get(part, &inner, context, row);
    /* A part with no order of its own gets the key that a cache above would give: the row's number here. */
    if (status == FL_OK)
        row->key.index =
            (int64_t)((uint64_t)row->key.index + (uint64_t)(request->place.index - inner.place.index));
    return status;
}

static void concat_hint(fl_source *source, fl_place place, fl_context *context)
{
    fl_source *part = concat_resolve(source, &place);
    fl_source_hint(part, place, context);
}

static fl_status concat_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                             fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = { FL_PARTS_METHODS, .get = concat_get, .hint = concat_hint,
                                               .resolve = concat_resolve };
    fl_parts *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *out = &self->source;
    fl_status status = fl_parts_begin(self, &methods, jobs, ((const concat_params *)params)->jobs.count,
                                      &environment->arena, err);
    self->source.may_repeat |= self->count > 1; /* Its jobs may read the same files. */
    for (int i = 0; i < self->count && status == FL_OK; i++) {
        if (self->rows == FL_ENDLESS)
            return fl_fail(
                err, FL_ERR_JOB,
                "job %d never ends, so job %d would never start; use mix, or give its repeat a count", i - 1,
                i);
        self->rows = fl_count_add(self->rows, self->lengths[i]);
    }
    return status == FL_OK ? fl_parts_unite_schemas(self, environment, err) : status;
}

const fl_def fl_source_concat = {
    .role = FL_ROLE_SOURCE,
    .name = "concat",
    .summary = "One job's rows after another's. Their columns' names, types and ranks must agree.",
    .version = 1,
    .params_size = sizeof(concat_params),
    .params =
        (const fl_param[]){
            FL_PARAM_JOBS(concat_params),
            { 0 },
        },
    .open = concat_open,
};
