#include "pipeline/batching/batcher.h"

fl_batcher *fl_batcher_create(const fl_schema *row, fl_arena *arena)
{
    fl_batcher *self = fl_arena_new(arena, 1, sizeof *self);
    fl_stacking *stacking = fl_arena_new(arena, (size_t)row->count, sizeof *stacking);
    if (!self || !stacking)
        return NULL;
    *self = (fl_batcher){ *row, stacking, .multiple = 1, .count = FL_ANY_SIZE };
    return self;
}

static fl_status measure(const void *batcher, const fl_bundle *bundle, fl_tensor *out, fl_error *err)
{
    return fl_measure_rows(batcher, bundle->rows, bundle->count, out, err);
}

static fl_status stack(const void *batcher, const fl_bundle *bundle, fl_tensor *out, fl_context *context)
{
    fl_stack_rows(batcher, bundle->rows, bundle->count, out);
    return FL_OK;
}

fl_status fl_batcher_bind(fl_batcher *batcher, fl_regrouping *how, fl_error *err)
{
    batcher->count = how->drop_remainder && !how->decide ? how->size : FL_ANY_SIZE;
    fl_status status = fl_foresee_batch(batcher, &how->environment->arena, &how->out, err);
    how->state = batcher;
    how->measure = measure;
    how->assemble = stack;
    how->only_stacks = !batcher->reshapes;
    return status;
}
