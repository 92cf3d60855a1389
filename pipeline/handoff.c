#include "pipeline/handoff.h"

#include <stdlib.h>
#include <string.h>

enum {
    DL_BOOL = 6 /* kDLBool, which DLPack names only from 0.8. */
};

typedef struct handed_column {
    DLTensor tensor;
    int64_t shape[FL_MAX_RANK + 1];
    bool is_text;
} handed_column;

struct fl_batch {
    fl_block *data, *name_block;
    const char *const *names;
    int count;
    handed_column columns[];
};

fl_status fl_handoff_names(const fl_schema *schema, fl_pool *pool, fl_block **out, fl_error *err)
{
    size_t size = 0;
    for (int i = 0; i < schema->count; i++)
        size += sizeof(char *) + strlen(schema->columns[i].name) + 1;
    *out = fl_pool_take(pool, size);
    if (!*out)
        return fl_fail_memory(err);
    char **names = (char **)(*out)->bytes, *text = (char *)(names + schema->count);
    for (int i = 0; i < schema->count; i++) {
        names[i] = text;
        text = stpcpy(text, schema->columns[i].name) + 1;
    }
    return FL_OK;
}

static uint8_t type_code(fl_dtype dtype)
{
    if (dtype == FL_BOOL)
        return DL_BOOL;
    if (fl_dtype_is_float(dtype))
        return dtype == FL_BF16 ? kDLBfloat : kDLFloat;
    return dtype <= FL_I64 ? kDLInt : kDLUInt;
}

static DLDataType number_type(fl_dtype dtype)
{
    return (DLDataType){ type_code(dtype), (uint8_t)(8 * fl_dtype_size(dtype)), 1 };
}

fl_dtype fl_handoff_dtype(DLDataType type)
{
    for (fl_dtype dtype = FL_BOOL; dtype < FL_STRING; dtype++)
        if (type.code == number_type(dtype).code && type.bits == number_type(dtype).bits && type.lanes == 1)
            return dtype;
    return FL_ANY_DTYPE;
}

static void describe(const fl_tensor *tensor, handed_column *column)
{
    const fl_type *type = &tensor->type;
    bool is_text = column->is_text = type->dtype == FL_STRING;
    memcpy(column->shape, type->shape, sizeof type->shape);
    column->shape[type->rank] = (int64_t)type->item_size;
    column->tensor = (DLTensor){
        .data = tensor->data,
        .device = { kDLCPU, 0 },
        .ndim = type->rank + is_text,
        .dtype = number_type(is_text ? FL_U8 : type->dtype),
        .shape = column->shape,
    };
}

fl_status fl_handoff_batch(const fl_item *item, fl_block *names, fl_batch **out, fl_error *err)
{
    fl_batch *batch = malloc(sizeof *batch + (size_t)item->row.count * sizeof(handed_column));
    if (!batch)
        return fl_fail_memory(err);
    *batch = (fl_batch){ fl_block_retain(item->block), fl_block_retain(names),
                         (const char *const *)names->bytes, item->row.count };
    for (int i = 0; i < batch->count; i++)
        describe(&item->row.columns[i], &batch->columns[i]);
    *out = batch;
    return FL_OK;
}

const fl_batch *fl_handoff_loan(const fl_tensor *tensors, const char *const *names, int count,
                                fl_arena *scratch)
{
    fl_batch *batch = fl_arena_alloc(scratch, sizeof *batch + (size_t)count * sizeof(handed_column));
    if (batch)
        *batch = (fl_batch){ .names = names, .count = count };
    for (int i = 0; batch && i < count; i++)
        describe(&tensors[i], &batch->columns[i]);
    return batch;
}

int fl_batch_column_count(const fl_batch *batch)
{
    return batch->count;
}

const char *fl_batch_column_name(const fl_batch *batch, int column)
{
    return column >= 0 && column < batch->count ? batch->names[column] : NULL;
}

const DLTensor *fl_batch_column(const fl_batch *batch, const char *name)
{
    for (int i = 0; name && i < batch->count; i++)
        if (strcmp(fl_batch_column_name(batch, i), name) == 0)
            return &batch->columns[i].tensor;
    return NULL;
}

int fl_batch_column_is_text(const fl_batch *batch, const char *name)
{
    const handed_column *column = (const handed_column *)fl_batch_column(batch, name);
    return column && column->is_text;
}

void fl_batch_release(fl_batch *batch)
{
    if (!batch)
        return;
    fl_block_release(batch->data);
    fl_block_release(batch->name_block);
    free(batch);
}
