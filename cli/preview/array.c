#include "cli/preview/array.h"

#include "base/half.h"

/* Where a sample starts along the column's first axis: through its offsets, and theirs in turn. */
static int64_t start_of_sample(const fl_batch *batch, const char *name, int64_t index)
{
    const char *offsets = fl_batch_column_offsets(batch, name);
    return offsets ? ((const int64_t *)fl_batch_column(batch, offsets)
                          ->data)[start_of_sample(batch, offsets, index)]
                   : index;
}

int64_t samples_in(const fl_batch *batch, const char *name, int batch_rank)
{
    const char *offsets = batch_rank == 1 ? fl_batch_column_offsets(batch, name) : NULL;
    if (offsets)
        return samples_in(batch, offsets, batch_rank) - !fl_batch_column_offsets(batch, offsets);
    const DLTensor *tensor = fl_batch_column(batch, name);
    int64_t count = 1;
    for (int axis = 0; axis < batch_rank && axis < tensor->ndim; axis++)
        count *= tensor->shape[axis];
    return count;
}

array array_of_sample(const fl_batch *batch, const char *name, int batch_rank, int64_t index)
{
    const DLTensor *tensor = fl_batch_column(batch, name);
    array part = { name, tensor->data, tensor->dtype, fl_batch_column_is_text(batch, name) };
    for (int axis = batch_rank; axis < tensor->ndim; axis++)
        part.shape[part.rank++] = tensor->shape[axis];
    int64_t step = array_size(&part) * part.type.bits / 8;
    /* An op after the batch may have reshaped the column, so that it has no part for this sample. */
    if (index >= samples_in(batch, name, batch_rank))
        return (array){ name, part.data, part.type, .rank = 1 };
    if (batch_rank == 1 && fl_batch_column_offsets(batch, name)) {
        memmove(part.shape + 1, part.shape, (size_t)part.rank++ * sizeof *part.shape);
        part.shape[0] = start_of_sample(batch, name, index + 1) - start_of_sample(batch, name, index);
        index = start_of_sample(batch, name, index);
    }
    part.data += index * step;
    return part;
}

int64_t array_size(const array *values)
{
    int64_t size = 1;
    for (int axis = 0; axis < values->rank; axis++)
        size *= values->shape[axis];
    return size;
}

bool array_is_whole(const array *values)
{
    return !values->is_text && values->type.code != kDLFloat && values->type.code != kDLBfloat;
}

double array_at(const array *values, int64_t index)
{
    const void *data = values->data;
    int bits = values->type.bits;
    if (!array_is_whole(values) && bits == 16)
        return fl_from_half(((const uint16_t *)data)[index], values->type.code == kDLFloat
                                                                 ? FL_FLOAT16_FRACTION_BITS
                                                                 : FL_BFLOAT16_FRACTION_BITS);
    if (values->type.code == kDLFloat)
        return bits == 32 ? ((const float *)data)[index] : ((const double *)data)[index];
    if (values->type.code == kDLInt)
        return bits == 8    ? ((const int8_t *)data)[index]
               : bits == 16 ? ((const int16_t *)data)[index]
               : bits == 32 ? ((const int32_t *)data)[index]
                            : (double)((const int64_t *)data)[index];
    return bits == 8    ? ((const uint8_t *)data)[index]
           : bits == 16 ? ((const uint16_t *)data)[index]
           : bits == 32 ? ((const uint32_t *)data)[index]
                        : (double)((const uint64_t *)data)[index];
}
