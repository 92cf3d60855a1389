#include "pipeline/stages/upstream.h"

#include <string.h>

#include "model/cursor.h"

typedef struct upstream {
    fl_source source;
    int64_t length;
} upstream;

fl_status fl_upstream_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const fl_item *item = request->upstream;
    if (item->status != FL_OK)
        return fl_item_status(item, &context->error);
    /* Ops replace a row's tensors in place, and the item's own must stay as they are. */
    size_t size = (size_t)item->row.count * sizeof(fl_tensor);
    *row = item->row;
    row->columns = fl_arena_alloc(&context->scratch, size);
    if (!row->columns)
        return fl_fail_memory(&context->error);
    memcpy(row->columns, item->row.columns, size);
    return FL_OK;
}

static fl_status upstream_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    *count = FL_MIN(wanted, ((const upstream *)source)->length);
    return FL_OK;
}

fl_status fl_upstream_open(fl_source *before, int64_t length, fl_arena *arena, fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = { .get = fl_upstream_get,
                                               .reach = upstream_reach,
                                               .resolve = fl_source_resolve_none };
    upstream *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (upstream){ fl_source_wrapping(before, &methods), length };
    self->source.sequential = NULL;
    self->source.has_gaps = self->source.wants_hints = self->source.in_blocks = self->source.has_blocks =
        false;
    *out = &self->source;
    return FL_OK;
}
