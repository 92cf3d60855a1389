#include "pipeline/stages/map.h"

#include <string.h>

static fl_status get_wanted(const fl_map *self, const fl_request *request, fl_context *context, fl_row *row)
{
    fl_excerpt excerpt;
    fl_request inner = *request;
    fl_status status = fl_chain_excerpt(&self->chain, request->wanted, context, &excerpt);
    inner.wanted = excerpt.inputs;
    if (status == FL_OK)
        status = fl_source_get(self->source.inner, &inner, context, row);
    if (status != FL_OK)
        return status;
    status = fl_chain_run_excerpt(&self->chain, &excerpt, row, context);
    if (status < 0)
        fl_row_blame(row, &context->error);
    return status;
}

static fl_status map_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    if (request->wanted)
        return get_wanted((const fl_map *)source, request, context, row);
    fl_request inner = *request;
    inner.slots = NULL;
    fl_status status = fl_source_get(source->inner, &inner, context, row);
    if (status != FL_OK)
        return status;
    if (context->probe)
        context->probe->rendering = ((const fl_map *)source)->rendering;
    status = fl_chain_run(&((const fl_map *)source)->chain, row, request->copy + (uint64_t)request->attempt,
                          request->slots, context);
    if (status < 0)
        fl_row_blame(row, &context->error);
    return status;
}

fl_status fl_map_open(fl_nodes ops, fl_source *inner, fl_environment *environment, fl_map **out,
                      fl_error *err)
{
    static const fl_source_methods methods = { .get = map_get };
    fl_map *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    fl_profile *profile = environment->profile;
    const fl_timed_stage *before = profile ? profile->last_stage : NULL;
    fl_status status = fl_chain_bind(&self->chain, ops, &inner->schema, NULL, environment, err);
    /* Only the worker that decoded a row knows its orientation, and only until it starts another. */
    for (int i = 0; status == FL_OK && i < self->chain.schema.count; i++)
        fl_column_lose_original(&self->chain.schema.columns[i]);
    self->rendering = before ? fl_profile_add_rendering(profile, before) : NULL;
    self->source = fl_source_wrapping(inner, &methods);
    self->source.schema = self->chain.schema;
    self->source.has_gaps |= self->chain.drops;
    *out = self;
    return status;
}

typedef struct with_column {
    fl_source source;
    fl_column_filler *fill;
} with_column;

/* The new column is the last, so the inner source can use the request's slots as they are. */
static fl_status with_column_get(fl_source *source, const fl_request *request, fl_context *context,
                                 fl_row *row)
{
    fl_status status = fl_source_get(source->inner, request, context, row);
    if (status != FL_OK)
        return status;
    fl_tensor *columns = fl_arena_alloc(&context->scratch, (size_t)source->schema.count * sizeof *columns);
    if (!columns)
        return fl_fail_memory(&context->error);
    row->columns = memcpy(columns, row->columns, (size_t)row->count * sizeof *columns);
    fl_tensor *added = &columns[row->count];
    *added = request->slots ? request->slots[row->count] : (fl_tensor){ 0 };
    status = fl_output(context, added, &source->schema.columns[row->count++].type);
    if (status == FL_OK)
        ((const with_column *)source)->fill(source->inner, request, added->data);
    return status;
}

static int64_t with_column_variant(const fl_source *source, int64_t index)
{
    return index;
}

fl_status fl_add_column(fl_source **top, const char *name, fl_dtype dtype, fl_column_filler *fill,
                        fl_arena *arena, fl_error *err)
{
    static const fl_source_methods methods = { .get = with_column_get, .variant = with_column_variant };
    with_column *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (with_column){ fl_source_wrapping(*top, &methods), fill };
    *top = &self->source;
    return fl_schema_add(&self->source.schema, arena, name, &(fl_type){ dtype }, err);
}
