#include "pipeline/stages/bundled.h"

#include "pipeline/stages/stack.h"
#include "pipeline/stages/upstream.h"

static int64_t bundled_needs(const void *state, int64_t wanted)
{
    return fl_count_multiply(wanted, ((const fl_regrouping *)state)->size);
}

static int64_t bundled_length(const void *state, int64_t rows)
{
    const fl_regrouping *how = state;
    return how->drop_remainder ? rows / how->size : fl_divide_up(rows, how->size);
}

const fl_order fl_bundled_order = { .needs = bundled_needs, .length = bundled_length };

int64_t fl_bundled_span(const fl_bundled *self, fl_place place, fl_place *first)
{
    const fl_resume_offset *offset = fl_ordered_offset(&self->ordered, place);
    *first = (fl_place){ place.epoch, fl_resume_offset_start(offset, place.index, self->how->size) };
    return FL_MIN(self->how->size, self->ordered.inner_rows - first->index);
}

static void free_allocator(void *allocator)
{
    fl_row_allocator_free(allocator);
}

static void release_item(void *item)
{
    fl_item_release(item);
}

static fl_status bundled_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    if (request->upstream)
        return fl_upstream_get(source, request, context, row);
    const fl_bundled *self = (const fl_bundled *)source;
    fl_row_allocator *allocator = fl_context_local(context, self, sizeof *allocator, free_allocator);
    fl_item *result = fl_arena_new(&context->scratch, 1, sizeof *result);
    if (!allocator || !result || fl_arena_on_free(&context->scratch, release_item, result, NULL) != FL_OK)
        return fl_fail_memory(&context->error);
    allocator->pool = self->pool;
    fl_stack stack;
    fl_place first;
    int64_t count = fl_bundled_span(self, request->place, &first);
    fl_status status =
        fl_stack_begin(&stack, self->how, source->inner, count, NULL, allocator, &context->error);
    for (int64_t i = 0; i < count && status == FL_OK; i++)
        fl_stack_fill(&stack, i, &(fl_request){ { first.epoch, first.index + i } }, context, allocator);
    if (status == FL_OK)
        fl_stack_finish(&stack, request->place, context, allocator, result);
    fl_stack_free(&stack);
    fl_effects_move(&context->effects, &result->effects);
    *row = result->row;
    return status == FL_OK ? fl_item_status(result, &context->error) : status;
}

static void bundled_hint(fl_source *source, fl_place place, fl_context *context)
{
    fl_place row;
    /* Rows that come many at once are read by the thousand, and a hint for each would cost more than they do.
     */
    int64_t step = fl_source_reader_of_many(source->inner) ? 64 : 1;
    for (int64_t count = fl_bundled_span((const fl_bundled *)source, place, &row); count > 0;
         count -= step, row.index += step)
        fl_source_hint(source->inner, row, context);
}

/* Several inner blocks, since the one at each end is shared with the next bundle. */
static fl_row_block bundled_block_at(fl_source *source, int64_t bundle)
{
    int64_t size = ((const fl_bundled *)source)->how->size, row = fl_count_multiply(bundle, size), bytes = 0;
    for (int blocks = 0; row < FL_ENDLESS && (blocks < 4 || row / size == bundle); blocks++) {
        int64_t reached;
        if (fl_source_reach(source->inner, row + 1, &reached, NULL) != FL_OK || reached <= row)
            return (fl_row_block){ FL_ENDLESS, bytes };
        fl_row_block block = fl_source_block_at(source->inner, row);
        bytes += block.bytes;
        row = block.end;
    }
    return (fl_row_block){ row == FL_ENDLESS ? row : row / size, bytes };
}

static int64_t bundled_released_rows(const fl_source *source)
{
    return fl_divide_up(fl_source_released_block_rows(source->inner),
                        ((const fl_bundled *)source)->how->size);
}

fl_status fl_bundled_open(const fl_regrouping *how, fl_source *inner, fl_pool *pool, fl_bundled **out,
                          fl_error *err)
{
    static const fl_source_methods methods = { .get = bundled_get,
                                               .reach = fl_ordered_reach,
                                               .hint = bundled_hint,
                                               .block_at = bundled_block_at,
                                               .released_block_rows = bundled_released_rows,
                                               .resolve = fl_source_resolve_none };
    fl_bundled *self = *out = fl_arena_new(&how->environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (fl_bundled){ { fl_source_wrapping(inner, &methods), &fl_bundled_order, how, FL_ENDLESS },
                          how,
                          pool };
    self->ordered.source.schema = how->out;
    self->ordered.source.tokens_per_row *= (double)how->size;
    self->ordered.source.resamples |= inner->varies;
    return FL_OK;
}
