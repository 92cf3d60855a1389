/* A part of a tensor, or another way through it, as NumPy's strides describe one. */
#pragma once

#include "model/tensor.h"

typedef struct fl_strided {
    char *data;
    int rank;
    size_t item_size;
    int64_t shape[FL_MAX_RANK], strides[FL_MAX_RANK]; /* In bytes. A stride may be 0 or negative. */
} fl_strided;

fl_strided fl_strided_of(const fl_tensor *tensor);

/* Keep `length` positions of one axis. */
static inline fl_strided fl_strided_part(fl_strided array, int axis, int64_t start, int64_t length)
{
    if (length > 0 && array.data)
        array.data += start * array.strides[axis];
    array.shape[axis] = length;
    return array;
}

/* Where element `number` lies, counting in row-major order. */
char *fl_strided_at(const fl_strided *array, int64_t number);

/* Fill `to`, reading by the strides of `from`, whose shape is ignored. Narrower strings are zero-padded. */
void fl_strided_copy(fl_strided to, fl_strided from);

/* Fill `to` with one element. */
static inline void fl_strided_fill(fl_strided to, void *item)
{
    fl_strided_copy(to, (fl_strided){ .data = item, .item_size = to.item_size });
}
