/* A dense, row-major array. It does not own its data. */
#pragma once

#include <stdint.h>

#include "base/text.h"
#include "model/dtype.h"

#define FL_MAX_RANK 8

/* In a schema, as in MindSpore: a size or a rank that only the data will tell. */
#define FL_ANY_SIZE (-1)
#define FL_ANY_RANK (-2)

typedef struct fl_type {
    fl_dtype dtype;
    int rank;
    int64_t shape[FL_MAX_RANK];
    size_t item_size; /* Bytes per element. Only padded types need it set; in a schema 0 is "any width". */
    bool is_bytes;    /* Of strings: a function gave them as bytes, and is to get them back as such. */
} fl_type;

typedef struct fl_tensor {
    fl_type type;
    void *data;  /* Aligned for its type. Never read past `size`: this may be the end of a mapping. */
    size_t size; /* In bytes. */
    struct fl_view *view; /* Set instead of `data` while an image is pending; see ops/view/view.h. */
} fl_tensor;

static inline size_t fl_type_item_size(const fl_type *type)
{
    return fl_dtype_is_padded(type->dtype) ? type->item_size : fl_dtype_size(type->dtype);
}

/* `factor` for each element. This and the next two need a known shape, and give SIZE_MAX on overflow. */
static inline size_t fl_type_times(const fl_type *type, size_t factor)
{
    for (int i = 0; i < type->rank; i++)
        if (__builtin_mul_overflow(factor, (size_t)type->shape[i], &factor))
            return SIZE_MAX;
    return factor;
}

static inline size_t fl_type_elements(const fl_type *type)
{
    return fl_type_times(type, 1);
}

static inline size_t fl_type_bytes(const fl_type *type)
{
    return fl_type_times(type, fl_type_item_size(type));
}

static inline bool fl_type_same_shape(const fl_type *a, const fl_type *b)
{
    if (a->rank != b->rank)
        return false;
    for (int i = 0; i < a->rank; i++)
        if (a->shape[i] != b->shape[i])
            return false;
    return true;
}

static inline bool fl_type_equal(const fl_type *a, const fl_type *b)
{
    return a->dtype == b->dtype && fl_type_same_shape(a, b) &&
           (!fl_dtype_is_padded(a->dtype) || (a->item_size == b->item_size && a->is_bytes == b->is_bytes));
}

/* Whether nothing about it is left for the data to tell. */
bool fl_type_is_known(const fl_type *type);

/* What can be said of a value that has either type. */
fl_type fl_type_either(const fl_type *a, const fl_type *b);

/* Items `first` to `end` of a tensor's first dimension, in its memory. */
fl_tensor fl_tensor_span(const fl_tensor *tensor, int64_t first, int64_t end);

/* One item, without that dimension. */
fl_tensor fl_tensor_item(const fl_tensor *tensor, int64_t index);
fl_type fl_type_of_item(fl_type type);

/* Of a string that is padded to `width` with zeros. */
size_t fl_string_length(const char *string, size_t width);

/* "uint8[224, -1, 3]" */
fl_phrase fl_type_text(const fl_type *type);
