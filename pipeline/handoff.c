#include "pipeline/handoff.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "model/group.h"

enum {
    DL_BOOL = 6 /* kDLBool, which DLPack names only from 0.8. */
};

typedef struct handed_column {
    DLTensor tensor;
    int64_t shape[FL_MAX_RANK + 1];
} handed_column;

struct fl_batch {
    fl_block *data, *names;
    fl_schema schema;
    const fl_tensor *tensors;
    handed_column columns[];
};

fl_status fl_handoff_names(const fl_schema *schema, fl_pool *pool, fl_block **out, fl_error *err)
{
    size_t size = 0;
    for (int i = 0; i < schema->count; i++)
        size += sizeof(fl_column) + strlen(schema->columns[i].name) + 1;
    *out = fl_pool_take(pool, size);
    if (!*out)
        return fl_fail_memory(err);
    fl_column *copies = (fl_column *)(*out)->bytes;
    char *text = (char *)(copies + schema->count);
    for (int i = 0; i < schema->count; i++) {
        copies[i] =
            (fl_column){ text, .is_binary = schema->columns[i].is_binary, .role = schema->columns[i].role };
        text = stpcpy(text, schema->columns[i].name) + 1;
    }
    for (int i = 0; i < schema->count; i++)
        if (copies[i].role)
            copies[i].parent = copies[fl_schema_slot(schema, schema->columns[i].parent)].name;
    return FL_OK;
}

static uint8_t type_code(fl_dtype dtype)
{
    if (dtype == FL_BOOL)
        return DL_BOOL;
    if (dtype == FL_OPAQUE)
        return kDLOpaqueHandle;
    if (fl_dtype_is_float(dtype))
        return dtype == FL_BF16 ? kDLBfloat : kDLFloat;
    return dtype <= FL_I64 ? kDLInt : kDLUInt;
}

static DLDataType number_type(fl_dtype dtype)
{
    return (DLDataType){ type_code(dtype), (uint8_t)(8 * FL_MAX(fl_dtype_size(dtype), 1)), 1 };
}

fl_dtype fl_handoff_dtype(DLDataType type)
{
    for (fl_dtype dtype = FL_BOOL; dtype < FL_DTYPE_COUNT; dtype++)
        if (dtype != FL_STRING && type.code == number_type(dtype).code &&
            type.bits == number_type(dtype).bits && type.lanes == 1)
            return dtype;
    return FL_ANY_DTYPE;
}

static void describe(const fl_tensor *tensor, handed_column *column)
{
    const fl_type *type = &tensor->type;
    bool is_text = type->dtype == FL_STRING;
    memcpy(column->shape, type->shape, sizeof type->shape);
    column->shape[type->rank] = (int64_t)type->item_size;
    column->tensor = (DLTensor){
        .data = tensor->data,
        .device = { kDLCPU, 0 },
        .ndim = type->rank + fl_dtype_is_padded(type->dtype),
        .dtype = number_type(is_text ? FL_U8 : type->dtype),
        .shape = column->shape,
    };
}

static size_t batch_size(int count)
{
    return sizeof(fl_batch) + (size_t)count * sizeof(handed_column);
}

static fl_batch *begin_batch(fl_batch *batch, const fl_schema *schema, const fl_tensor *tensors)
{
    if (batch)
        *batch = (fl_batch){ .schema = *schema, .tensors = tensors };
    for (int i = 0; batch && i < schema->count; i++)
        describe(&tensors[i], &batch->columns[i]);
    return batch;
}

fl_status fl_handoff_batch(const fl_item *item, fl_block *names, fl_batch **out, fl_error *err)
{
    const fl_schema schema = { item->row.count, (fl_column *)names->bytes };
    fl_batch *batch = begin_batch(malloc(batch_size(schema.count)), &schema, item->row.columns);
    if (!batch)
        return fl_fail_memory(err);
    batch->data = fl_block_retain(item->block);
    batch->names = fl_block_retain(names);
    *out = batch;
    return FL_OK;
}

const fl_batch *fl_handoff_loan(const fl_tensor *tensors, const fl_schema *schema, fl_arena *scratch)
{
    return begin_batch(fl_arena_alloc(scratch, batch_size(schema->count)), schema, tensors);
}

int fl_batch_column_count(const fl_batch *batch)
{
    return batch->schema.count;
}

const char *fl_batch_column_name(const fl_batch *batch, int column)
{
    return column >= 0 && column < batch->schema.count ? batch->schema.columns[column].name : NULL;
}

static int slot_of(const fl_batch *batch, const char *name)
{
    return name ? fl_schema_slot(&batch->schema, name) : -1;
}

const DLTensor *fl_batch_column(const fl_batch *batch, const char *name)
{
    int slot = slot_of(batch, name);
    return slot >= 0 ? &batch->columns[slot].tensor : NULL;
}

int fl_batch_column_is_text(const fl_batch *batch, const char *name)
{
    int slot = slot_of(batch, name);
    return slot >= 0 && batch->tensors[slot].type.dtype == FL_STRING &&
           !batch->schema.columns[slot].is_binary;
}

int fl_batch_column_is_bytes(const fl_batch *batch, const char *name)
{
    return fl_batch_column_is_text(batch, name) && batch->tensors[slot_of(batch, name)].type.is_bytes;
}

/* The parent of a column, unless an op after `ragged` has left the offsets unfit for their values. */
static const char *parent_of(const fl_batch *batch, int slot)
{
    const fl_column *column = &batch->schema.columns[slot];
    int parent = column->role ? slot_of(batch, column->parent) : -1;
    if (parent < 0)
        return NULL;
    const fl_group group = fl_schema_group(&batch->schema, parent);
    return column->role != FL_COLUMN_OFFSETS || fl_group_is_sound(&group, batch->tensors) ? column->parent
                                                                                          : NULL;
}

static const char *child_of(const fl_batch *batch, const char *name, fl_column_role role)
{
    int slot = name ? fl_schema_child(&batch->schema, name, role) : -1;
    return slot >= 0 && parent_of(batch, slot) ? batch->schema.columns[slot].name : NULL;
}

const char *fl_batch_column_offsets(const fl_batch *batch, const char *name)
{
    return child_of(batch, name, FL_COLUMN_OFFSETS);
}

const char *fl_batch_column_validity(const fl_batch *batch, const char *name)
{
    return child_of(batch, name, FL_COLUMN_VALIDITY);
}

const char *fl_batch_column_parent(const fl_batch *batch, const char *name)
{
    int slot = slot_of(batch, name);
    return slot >= 0 ? parent_of(batch, slot) : NULL;
}

void fl_batch_release(fl_batch *batch)
{
    if (!batch)
        return;
    fl_block_release(batch->data);
    fl_block_release(batch->names);
    free(batch);
}
