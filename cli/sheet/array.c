#include "cli/sheet/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"

static const char offsets_suffix[] = "_offsets";

static const DLTensor *offsets_of(const fl_batch *batch, const char *name)
{
    char *offsets_name = format_text("%s%s", name, offsets_suffix);
    const DLTensor *offsets = fl_batch_column(batch, offsets_name), *joined = fl_batch_column(batch, name);
    free(offsets_name);
    if (!offsets || !joined || joined->ndim == 0 || offsets->ndim != 1 || offsets->dtype.code != kDLInt ||
        offsets->dtype.bits != 64)
        return NULL;
    /* A column of the user's own may have such a name. */
    const int64_t *starts = offsets->data;
    for (int64_t i = 0; i < offsets->shape[0]; i++)
        if (starts[i] < (i ? starts[i - 1] : 0) || starts[i] > joined->shape[0])
            return NULL;
    return offsets->shape[0] > 0 ? offsets : NULL;
}

bool is_offsets(const fl_batch *batch, const char *name)
{
    size_t length = strlen(name), suffix = strlen(offsets_suffix);
    if (length <= suffix || strcmp(name + length - suffix, offsets_suffix) != 0)
        return false;
    char *owner = format_text("%.*s", (int)(length - suffix), name);
    bool is_ragged = offsets_of(batch, owner);
    free(owner);
    return is_ragged;
}

int64_t samples_in(const fl_batch *batch, int batch_rank)
{
    const char *name = fl_batch_column_name(batch, 0);
    const DLTensor *first = fl_batch_column(batch, name), *offsets = offsets_of(batch, name);
    int64_t count = 1;
    for (int axis = 0; axis < batch_rank && axis < first->ndim; axis++)
        count *= first->shape[axis];
    return offsets && batch_rank == 1 ? offsets->shape[0] - 1 : count;
}

array array_of_sample(const fl_batch *batch, const char *name, int batch_rank, int64_t index)
{
    const DLTensor *tensor = fl_batch_column(batch, name),
                   *offsets = batch_rank == 1 ? offsets_of(batch, name) : NULL;
    array part = { name, tensor->data, tensor->dtype, fl_batch_column_is_text(batch, name) };
    int64_t samples = 1;
    for (int axis = 0; axis < tensor->ndim; axis++) {
        if (axis < batch_rank)
            samples *= tensor->shape[axis];
        else
            part.shape[part.rank++] = tensor->shape[axis];
    }
    int64_t step = array_size(&part) * part.type.bits / 8;
    /* An op after the batch may have reshaped the column, so that it has no part for this sample. */
    if (index >= (offsets ? offsets->shape[0] - 1 : samples))
        return (array){ name, part.data, part.type, .rank = 1 };
    if (offsets) {
        const int64_t *starts = offsets->data;
        memmove(part.shape + 1, part.shape, (size_t)part.rank++ * sizeof *part.shape);
        part.shape[0] = starts[index + 1] - starts[index];
        index = starts[index];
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

static double from_16_bits(uint16_t bits, int fraction_bits)
{
    int top = (1 << (15 - fraction_bits)) - 1, exponent = bits >> fraction_bits & top,
        fraction = bits & ((1 << fraction_bits) - 1);
    double size = exponent == top ? (fraction ? NAN : INFINITY)
                                  : ldexp(fraction + (exponent ? 1 << fraction_bits : 0),
                                          (exponent ? exponent : 1) - top / 2 - fraction_bits);
    return bits >> 15 ? -size : size;
}

double array_at(const array *values, int64_t index)
{
    const void *data = values->data;
    int bits = values->type.bits;
    if (!array_is_whole(values) && bits == 16)
        return from_16_bits(((const uint16_t *)data)[index], values->type.code == kDLFloat ? 10 : 7);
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
