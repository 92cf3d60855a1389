#include "pipeline/batching/batcher.h"

#include "pipeline/stages/given.h"

static int64_t batch_needs(const void *state, int64_t wanted)
{
    return fl_count_multiply(wanted, ((const fl_batcher *)state)->size);
}

static int64_t batch_length(const void *state, int64_t rows)
{
    const fl_batcher *self = state;
    return self->drop_remainder ? rows / self->size : fl_divide_up(rows, self->size);
}

int64_t fl_batcher_span(const fl_batcher *batcher, fl_place place, fl_place *first)
{
    const fl_resume_offset *offset = fl_ordered_offset(&batcher->ordered, place);
    int64_t rows = batcher->ordered.inner_rows;
    *first = (fl_place){ place.epoch, fl_resume_offset_start(offset, place.index, batcher->size) };
    return FL_MIN(batcher->size, rows - first->index);
}

static fl_status batch_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    if (request->given)
        return fl_given_get(source, request, context, row);
    const fl_batcher *self = (const fl_batcher *)source;
    fl_request inner = { 0 };
    int64_t count = fl_batcher_span(self, request->place, &inner.place);
    fl_row *rows = fl_arena_new(&context->scratch, (size_t)count, sizeof *rows);
    fl_tensor *columns = fl_arena_new(&context->scratch, (size_t)source->schema.count, sizeof *columns);
    fl_status status = rows && columns ? FL_OK : fl_fail_memory(&context->error);
    for (int64_t i = 0; i < count && status == FL_OK; i++, inner.place.index++)
        status = fl_source_get(source->inner, &inner, context, &rows[i]);
    if (status == FL_OK)
        status = fl_measure_rows(self, rows, count, columns, &context->error);
    for (int slot = 0; slot < source->schema.count && status == FL_OK; slot++) {
        fl_type type = columns[slot].type;
        status = fl_output(context, &columns[slot], &type);
    }
    if (status == FL_OK)
        *row = fl_stack_rows(self, rows, count, columns);
    return status;
}

static void batch_hint(fl_source *source, fl_place place, fl_context *context)
{
    fl_place row;
    for (int64_t count = fl_batcher_span((const fl_batcher *)source, place, &row); count > 0;
         count--, row.index++)
        fl_source_hint(source->inner, row, context);
}

static fl_source *batch_resolve(const fl_source *source, fl_place *place)
{
    return NULL;
}

static fl_blocks batch_blocks(const fl_source *source)
{
    fl_blocks blocks = fl_source_blocks(source->inner);
    blocks.rows = fl_divide_up(blocks.rows, ((const fl_batcher *)source)->size);
    return blocks;
}

fl_status fl_batcher_create(const fl_node *node, const fl_schema *row, fl_arena *arena, fl_batcher **out,
                            fl_error *err)
{
    static const fl_order grouping = { .needs = batch_needs, .length = batch_length };
    fl_batcher *self = *out = fl_arena_new(arena, 1, sizeof *self);
    fl_stacking *stacking = fl_arena_new(arena, (size_t)row->count, sizeof *stacking);
    if (!self || !stacking)
        return fl_fail_memory(err);
    *self = (fl_batcher){ { .order = &grouping, .state = self, .inner_rows = FL_ENDLESS },
                          node,
                          *row,
                          .stacking = stacking,
                          .multiple = 1 };
    fl_status status = node->def->batch(node->params, self, arena, err);
    return status == FL_OK ? fl_foresee_batch(self, arena, &self->ordered.source.schema, err) : status;
}

fl_source *fl_batcher_attach(fl_batcher *batcher, fl_source *inner)
{
    static const fl_source_methods methods = { .get = batch_get,
                                               .reach = fl_ordered_reach,
                                               .hint = batch_hint,
                                               .blocks = batch_blocks,
                                               .resolve = batch_resolve };
    fl_source *source = &batcher->ordered.source;
    fl_schema schema = source->schema;
    *source = fl_source_wrapping(inner, &methods);
    source->schema = schema;
    source->resamples |= source->varies;
    return source;
}
