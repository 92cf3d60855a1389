#include "model/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

bool fl_type_is_known(const fl_type *type)
{
    for (int i = 0; i < type->rank; i++)
        if (type->shape[i] == FL_ANY_SIZE)
            return false;
    return type->rank != FL_ANY_RANK && fl_type_item_size(type) > 0;
}

fl_type fl_type_either(const fl_type *a, const fl_type *b)
{
    fl_type either = {
        .dtype = a->dtype == b->dtype ? a->dtype : FL_ANY_DTYPE,
        .rank = a->rank == b->rank ? a->rank : FL_ANY_RANK,
        .item_size = a->item_size == b->item_size ? a->item_size : 0,
    };
    for (int i = 0; i < either.rank; i++)
        either.shape[i] = a->shape[i] == b->shape[i] ? a->shape[i] : FL_ANY_SIZE;
    return either;
}

fl_tensor fl_tensor_span(const fl_tensor *tensor, int64_t first, int64_t end)
{
    size_t stride = tensor->size > 0 ? tensor->size / (size_t)tensor->type.shape[0] : 0;
    fl_tensor span = { tensor->type, (char *)tensor->data + (size_t)first * stride,
                       (size_t)(end - first) * stride };
    span.type.shape[0] = end - first;
    return span;
}

fl_tensor fl_tensor_item(const fl_tensor *tensor, int64_t index)
{
    fl_tensor item = fl_tensor_span(tensor, index, index + 1);
    item.type = fl_type_of_item(item.type);
    return item;
}

fl_type fl_type_of_item(fl_type type)
{
    if (type.rank > 0)
        memmove(type.shape, type.shape + 1, (size_t)--type.rank * sizeof *type.shape);
    return type;
}

fl_phrase fl_type_text(const fl_type *type)
{
    fl_phrase phrase;
    char *next = phrase.text, *end = phrase.text + sizeof phrase.text;
    next += snprintf(next, (size_t)(end - next), "%s[%s", fl_dtype_name(type->dtype),
                     type->rank == FL_ANY_RANK ? "-2" : "");
    for (int i = 0; i < type->rank; i++)
        next += snprintf(next, (size_t)(end - next), "%s%" PRId64, i ? ", " : "", type->shape[i]);
    snprintf(next, (size_t)(end - next), "]");
    return phrase;
}

size_t fl_string_length(const char *string, size_t width)
{
    while (width >= 8 && memcmp(string + width - 8, &(uint64_t){ 0 }, 8) == 0)
        width -= 8;
    while (width > 0 && string[width - 1] == 0)
        width--;
    return width;
}
