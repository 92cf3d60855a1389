#include "pipeline/batching/batcher.h"

typedef struct pad_params {
    fl_ints shape;
    double value;
    const char *text;
} pad_params;

const fl_def fl_pad_entry = {
    .role = FL_ROLE_ENTRY,
    .name = "pad_info",
    .params =
        (const fl_param[]){
            FL_PARAM(
                INTS, pad_params, shape, .min = FL_ANY_SIZE, .max = INT32_MAX, .max_count = FL_MAX_RANK - 1,
                .help = "The size of each dimension. -1, the default, is open: the largest in the batch."),
            FL_PARAM(FLOAT, pad_params, value, .preset = "0", .help = "What to pad with."),
            FL_PARAM(TEXT, pad_params, text, .is_addition = true,
                     .help = "What to pad a column of text with."),
            { 0 },
        },
};

fl_status fl_batcher_init(fl_batcher *batcher, const fl_schema *row, fl_texts ragged, fl_arena *arena,
                          fl_error *err)
{
    *batcher = (fl_batcher){ *row, fl_arena_new(arena, (size_t)row->count, sizeof(fl_stacking)),
                             .multiple = 1, .count = FL_ANY_SIZE };
    fl_status status = batcher->stacking ? FL_OK : fl_fail_memory(err);
    for (int i = 0, slot; i < ragged.count && status == FL_OK; i++) {
        status = fl_schema_find(&batcher->row, ragged.values[i], &slot, err);
        if (status == FL_OK)
            batcher->stacking[slot].kind = FL_STACK_RAGGED;
    }
    return status;
}

fl_status fl_batcher_set_padding(fl_batcher *batcher, fl_nodes pad_info, fl_error *err)
{
    bool rounds = batcher->multiple > 1 || batcher->has_open_size;
    for (const fl_node *entry = pad_info.nodes; entry && entry < pad_info.nodes + pad_info.count; entry++) {
        const pad_params *p = entry->params;
        int slot;
        fl_status status = fl_schema_find(&batcher->row, entry->key, &slot, err);
        if (status != FL_OK)
            return status;
        fl_dtype dtype = batcher->row.columns[slot].type.dtype;
        if (batcher->stacking[slot].kind == FL_STACK_RAGGED)
            return fl_fail(err, FL_ERR_JOB, "column '%s' is in both `ragged` and `pad_info`; choose one",
                           entry->key);
        if (fl_schema_firm_group(&batcher->row, slot).depth > 0)
            return fl_fail(err, FL_ERR_JOB, "column '%s' holds lists; add pad_lists before the batch",
                           entry->key);
        if (!fl_dtype_holds(dtype, p->value))
            return fl_fail(err, FL_ERR_JOB, "column '%s' is %s, which cannot hold the pad value %g",
                           entry->key, fl_dtype_name(dtype), p->value);
        batcher->stacking[slot] =
            (fl_stacking){ FL_STACK_PADDED, p->shape, p->value, rounds, .text = p->text };
    }
    for (int slot = 0; slot < batcher->row.count && (pad_info.count == 0 || batcher->pads_all); slot++)
        if (batcher->stacking[slot].kind == FL_STACK_EQUAL)
            batcher->stacking[slot] =
                (fl_stacking){ FL_STACK_PADDED, .rounds = rounds && pad_info.count == 0 };
    return FL_OK;
}

static fl_status measure(const void *batcher, const fl_bundle *bundle, fl_tensor *out, fl_error *err)
{
    return fl_measure_rows(batcher, bundle->rows, bundle->count, FL_ANY_SIZE, out, err);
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
    bool *stacks = fl_arena_new(&how->environment->arena, (size_t)how->in.count, sizeof *stacks);
    if (!stacks)
        return fl_fail_memory(err);
    for (int slot = 0; slot < how->in.count; slot++)
        stacks[slot] = batcher->stacking[slot].kind == FL_STACK_EQUAL;
    how->stacks = batcher->reshapes ? stacks : NULL;
    return status;
}
