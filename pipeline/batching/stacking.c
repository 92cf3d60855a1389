/* Copying measured rows into a batch. */
#include <string.h>

#include "pipeline/batching/batcher.h"

/* With zeros if `how` is NULL. So is text, unless it has a text to be padded with. */
static void fill(char *out, size_t size, const fl_type *type, const fl_stacking *how)
{
    memset(out, 0, size);
    if (!how || size == 0 || (!how->text && (how->value == 0 || fl_dtype_size(type->dtype) == 0)))
        return;
    size_t done = fl_type_item_size(type);
    if (how->text)
        memcpy(out, how->text, strlen(how->text));
    else
        fl_cast(out, type->dtype, &how->value, FL_F64, 1);
    for (; done < size; done *= 2)
        memcpy(out + done, out, FL_MIN(done, size - done));
}

/* Copies an array into the corner of one that is at least as large. */
static void copy_into(char *out, size_t out_size, const int64_t *out_shape, const char *in, size_t in_size,
                      const int64_t *in_shape, int rank)
{
    if (in_size == 0 || in == out)
        return;
    size_t in_step = rank > 0 ? in_size / (size_t)*in_shape : 0,
           out_step = rank > 0 ? out_size / (size_t)*out_shape : 0;
    if (in_step == out_step) {
        memcpy(out, in, in_size);
        if (rank == 0) /* A string that is shorter than the padding beneath it. */
            memset(out + in_size, 0, out_size - in_size);
        return;
    }
    for (int64_t i = 0; i < *in_shape; i++)
        copy_into(out + (size_t)i * out_step, out_step, out_shape + 1, in + (size_t)i * in_step, in_step,
                  in_shape + 1, rank - 1);
}

static void place(const fl_tensor *row, const fl_tensor *out, const int64_t *shape, const fl_stacking *how)
{
    if (row->size < out->size)
        fill(out->data, out->size, &out->type, how);
    copy_into(out->data, out->size, shape, row->data, row->size, row->type.shape, row->type.rank);
}

static void stack_column(const fl_row *rows, int64_t count, int slot, const fl_stacking *how,
                         const fl_tensor *column)
{
    fl_tensor out = fl_tensor_span(column, 0, 1);
    for (int64_t i = 0; i < count; i++, out.data = (char *)out.data + out.size)
        place(&rows[i].columns[slot], &out, column->type.shape + 1, how);
}

fl_tensor fl_stacking_part(const fl_stacking *stacking, const fl_tensor *tensor)
{
    if (tensor->type.dtype != FL_STRING || tensor->type.rank > 0 || stacking->kind != FL_STACK_RAGGED)
        return *tensor;
    size_t size = fl_string_length(tensor->data, tensor->size);
    return (fl_tensor){ { FL_U8, 1, { (int64_t)size } }, tensor->data, size };
}

/* The new offsets serve each level in turn, and end up counting the outermost. */
static void join_group(const fl_row *rows, int64_t count, const fl_stacking *stacking,
                       const fl_tensor *columns)
{
    const fl_group *group = &stacking->group;
    int64_t *starts = columns[stacking->offsets].data;
    starts[0] = 0;
    for (int64_t i = 0; i < count; i++) {
        const fl_tensor row = fl_stacking_part(stacking, &rows[i].columns[group->values]);
        starts[i + 1] = starts[i] + row.type.shape[0];
        const fl_tensor out = fl_tensor_span(&columns[group->values], starts[i], starts[i + 1]);
        place(&row, &out, row.type.shape, NULL);
    }
    for (int level = 0; level < group->depth; level++) {
        int64_t *joined = columns[group->offsets[level]].data;
        joined[0] = 0;
        for (int64_t i = 0; i < count; i++) {
            const int64_t *own = rows[i].columns[group->offsets[level]].data;
            int64_t lists = fl_group_count(group, rows[i].columns, level + 1), *out = joined + starts[i];
            for (int64_t list = 1; list <= lists; list++)
                out[list] = out[0] + own[list];
            starts[i + 1] = starts[i] + lists;
        }
    }
}

void fl_stack_rows(const fl_batcher *batcher, const fl_row *rows, int64_t count, fl_tensor *columns)
{
    for (int slot = 0; slot < batcher->row.count; slot++) {
        const fl_stacking *stacking = &batcher->stacking[slot];
        if (stacking->kind == FL_STACK_RAGGED)
            join_group(rows, count, stacking, columns);
        else if (stacking->kind != FL_STACK_OFFSETS)
            stack_column(rows, count, slot, stacking, &columns[slot]);
    }
}
