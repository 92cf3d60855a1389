#include "pipeline/batching/options.h"

typedef struct pad_params {
    fl_ints shape;
    double value;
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
            { 0 },
        },
};

fl_status fl_batcher_set_ragged(fl_batcher *batcher, fl_texts columns, fl_error *err)
{
    fl_status status = FL_OK;
    for (int i = 0, slot; i < columns.count && status == FL_OK; i++) {
        status = fl_schema_find(&batcher->row, columns.values[i], &slot, err);
        if (status == FL_OK)
            batcher->stacking[slot].kind = FL_STACK_RAGGED;
    }
    return status;
}

fl_status fl_batcher_set_padding(fl_batcher *batcher, fl_nodes pad_info, fl_error *err)
{
    bool rounds = batcher->multiple > 1 || (batcher->buckets && batcher->buckets->pad_to_boundary);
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
        batcher->stacking[slot] = (fl_stacking){ FL_STACK_PADDED, p->shape, p->value, rounds };
    }
    /* As in MindSpore, buckets also pad the columns that pad_info leaves out. */
    for (int slot = 0; slot < batcher->row.count && (pad_info.count == 0 || batcher->buckets); slot++)
        if (batcher->stacking[slot].kind == FL_STACK_EQUAL)
            batcher->stacking[slot] =
                (fl_stacking){ FL_STACK_PADDED, .rounds = rounds && pad_info.count == 0 };
    return FL_OK;
}
