#include "formats/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "formats/python_literal.h"

static const char kinds[FL_DTYPE_COUNT + 1] = "biiiiuuuufffuS";
static const uint8_t magic[] = { 0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0 };

enum {
    VERSION_AT = 6
};

size_t fl_npy_header(const fl_type *type, char header[FL_NPY_HEADER_CAPACITY])
{
    const size_t start = sizeof magic + 2;
    char *next = header + start, *end = header + FL_NPY_HEADER_CAPACITY;
    next += snprintf(next, (size_t)(end - next), "{'descr': '<%c%zu', 'fortran_order': False, 'shape': (",
                     kinds[type->dtype], fl_type_item_size(type));
    for (int i = 0; i < type->rank; i++)
        next += snprintf(next, (size_t)(end - next), "%" PRId64 ", ", type->shape[i]);
    next = stpcpy(next, "), }");

    size_t size = fl_round_up((size_t)(next - header) + 1, 64);
    memset(next, ' ', (size_t)(header + size - next));
    header[size - 1] = '\n';
    memcpy(header, magic, sizeof magic);
    header[sizeof magic] = (char)((size - start) & 0xff);
    header[sizeof magic + 1] = (char)((size - start) >> 8);
    return size;
}

static fl_status damaged(fl_error *err)
{
    return fl_fail(err, FL_ERR_DATA, "its header is damaged or cut short; save or fetch it again");
}

typedef struct describer {
    fl_arena *arena;
    fl_npy_contents *out;
    fl_error *err;
} describer;

static uint64_t times(uint64_t a, uint64_t b)
{
    return __builtin_mul_overflow(a, b, &a) ? UINT64_MAX : a;
}

/* Put a dimension before the others. */
static fl_status add_outer_axis(const describer *self, fl_npy_array *array, int64_t size, uint64_t stride)
{
    size_t rank = (size_t)array->type.rank;
    if (rank == FL_MAX_RANK)
        return fl_fail(self->err, FL_ERR_DATA, "it has more than %d dimensions; reshape it", FL_MAX_RANK);
    memmove(array->type.shape + 1, array->type.shape, rank * sizeof *array->type.shape);
    memmove(array->strides + 1, array->strides, rank * sizeof *array->strides);
    array->type.rank++;
    array->type.shape[0] = size;
    array->strides[0] = stride;
    return FL_OK;
}

/* FL_ANY_DTYPE if NumPy has no such type. */
static fl_dtype dtype_of(char kind, size_t size)
{
    if (kind == 'S' || kind == 'U')
        return FL_STRING;
    if (kind == 'f' && size == sizeof(long double))
        return FL_F64;
    for (fl_dtype dtype = 0; dtype < FL_BF16; dtype++)
        if (kinds[dtype] == kind && fl_dtype_size(dtype) == size)
            return dtype;
    return FL_ANY_DTYPE;
}

/* From a type such as "<f4". `*size` becomes the bytes that one value takes. */
static fl_status add_plain(const describer *self, const char *descr, fl_npy_array array, uint64_t *size)
{
    const char *kind = descr + (*descr && strchr("<>|=", *descr));
    if (*kind == 'O')
        return fl_fail(self->err, FL_ERR_DATA,
                       "it holds pickled Python objects; save an array of numbers, with rows of one shape");
    *size = *kind ? times(strtoull(kind + 1, NULL, 10), *kind == 'U' ? sizeof(int32_t) : 1) : 0;
    if (!*kind || *size > INT32_MAX)
        return damaged(self->err);
    /* Dates and durations are counts of their unit. */
    array.kind = (char)(*kind == 'c' ? 'f' : *kind == 'V' ? 'u' : *kind == 'M' || *kind == 'm' ? 'i' : *kind);
    array.stored_size = *kind == 'c' ? *size / 2 : *kind == 'V' ? 1 : *size;
    array.type.dtype = dtype_of(array.kind, array.stored_size);
    array.type.item_size = array.type.dtype == FL_STRING ? FL_MAX(*size, 1) : 0;
    array.is_big_endian = *descr == '>' && array.stored_size > 1 && *kind != 'S';
    if (array.type.dtype == FL_ANY_DTYPE)
        return fl_fail(self->err, FL_ERR_DATA, "its type '%.16s' is unknown; save it as numbers or text",
                       descr);
    if (*kind == 'c' || *kind == 'V')
        add_outer_axis(self, &array, *kind == 'c' ? 2 : (int64_t)*size, array.stored_size);
    fl_npy_contents *out = self->out;
    fl_npy_array *arrays = fl_arena_grow(self->arena, out->arrays, (size_t)out->count, sizeof array);
    if (arrays)
        (out->arrays = arrays)[out->count++] = array;
    return arrays ? FL_OK : fl_fail_memory(self->err);
}

/* Repeat the arrays from `first` on, which take `*size` bytes together, in a shape. */
static fl_status add_shape(const describer *self, const fl_value *shape, bool is_fortran, int first,
                           uint64_t *size)
{
    if (shape->kind != FL_VALUE_LIST || *shape->text != ')')
        return damaged(self->err);
    if (shape->count > FL_MAX_RANK)
        return fl_fail(self->err, FL_ERR_DATA, "it has more than %d dimensions; reshape it", FL_MAX_RANK);
    int64_t sizes[FL_MAX_RANK];
    uint64_t strides[FL_MAX_RANK];
    int rank = 0;
    FL_EACH (each, shape)
        if (!fl_value_as_int(each, &sizes[rank]) || sizes[rank++] < 0)
            return damaged(self->err);
    for (int i = 0; i < rank; i++) {
        int axis = is_fortran ? i : rank - 1 - i;
        strides[axis] = *size;
        *size = times(*size, (uint64_t)sizes[axis]);
    }
    fl_status status = FL_OK;
    for (int i = first; i < self->out->count; i++)
        for (int axis = rank; status == FL_OK && axis-- > 0;)
            status = add_outer_axis(self, &self->out->arrays[i], sizes[axis], strides[axis]);
    return status;
}

/* A structured type is a list of (name, type) or (name, type, shape). Padding has no name. */
static fl_status add_type(const describer *self, const fl_value *descr, fl_npy_array array, uint64_t *size)
{
    if (descr && descr->kind == FL_VALUE_QUOTED)
        return add_plain(self, descr->text, array, size);
    if (!descr || descr->kind != FL_VALUE_LIST)
        return damaged(self->err);
    *size = 0;
    FL_EACH (field, descr) {
        if (field->kind != FL_VALUE_LIST || field->count < 2)
            return damaged(self->err);
        const fl_value *name = field->first->last ? field->first->last : field->first; /* After any title. */
        if (name->kind != FL_VALUE_QUOTED)
            return damaged(self->err);
        const fl_npy_array inner = { fl_arena_printf(self->arena, "%s%s%s", array.name,
                                                     *array.name ? "." : "", name->text),
                                     .offset = array.offset + *size };
        int first = self->out->count;
        uint64_t own;
        fl_status status =
            inner.name ? add_type(self, field->first->next, inner, &own) : fl_fail_memory(self->err);
        if (status == FL_OK && field->count > 2)
            status = add_shape(self, field->last, false, first, &own);
        if (status != FL_OK)
            return status;
        if (own > INT32_MAX)
            return damaged(self->err);
        *size += own;
        self->out->count = *name->text ? self->out->count : first;
    }
    return FL_OK;
}

static fl_status describe(const describer *self, const fl_value *header)
{
    fl_npy_contents *out = self->out;
    const fl_value *shape = fl_value_get(header, "shape");
    bool is_fortran;
    if (!shape || !fl_value_as_bool(fl_value_get(header, "fortran_order"), &is_fortran))
        return damaged(self->err);
    out->is_scalar = shape->kind == FL_VALUE_LIST && shape->count == 0;
    int long_axes = 0;
    FL_EACH (size, shape)
        long_axes += !size->text || strcmp(size->text, "1") != 0;
    out->is_fortran = is_fortran && long_axes > 1;
    fl_status status = add_type(self, fl_value_get(header, "descr"),
                                (fl_npy_array){ "", .offset = out->offset }, &out->size);
    if (status == FL_OK && out->count == 0)
        return fl_fail(self->err, FL_ERR_DATA,
                       "it is a structured array without fields; save one that has values");
    return status == FL_OK ? add_shape(self, shape, out->is_fortran, 0, &out->size) : status;
}

fl_status fl_npy_describe(const char *start, size_t size, fl_arena *arena, fl_npy_contents *out,
                          fl_error *err)
{
    *out = (fl_npy_contents){ 0 };
    if (size >= 2 && memcmp(start, "PK", 2) == 0)
        return fl_fail(
            err, FL_ERR_DATA,
            "this is a ZIP archive, such as an .npz file; unzip it and name the .npy files inside");
    if (size < sizeof magic || memcmp(start, magic, VERSION_AT) != 0)
        return fl_fail(err, FL_ERR_DATA, "this is not an .npy file; write it with numpy.save");
    const uint8_t *bytes = (const uint8_t *)start;
    int version = bytes[VERSION_AT];
    if (version < 1 || version > 3)
        return fl_fail(err, FL_ERR_DATA, "it has version %d of the format; save it as version 1, 2 or 3",
                       version);
    size_t header_at = sizeof magic + (version == 1 ? 2 : 4), length = 0;
    for (size_t at = header_at; size >= header_at && at > sizeof magic; at--)
        length = length << 8 | bytes[at - 1];
    out->offset = header_at + length;
    if (out->offset > FL_NPY_LONGEST_HEADER)
        return fl_fail(err, FL_ERR_DATA,
                       "its header is damaged, or beyond the limit of %s; save fewer fields",
                       fl_size_text(FL_NPY_LONGEST_HEADER).text);
    const char *text = out->offset <= size ? fl_arena_text(arena, start + header_at, length) : NULL;
    const fl_value *header = text ? fl_python_literal(text, version == 3, arena) : NULL;
    return arena->failed ? fl_fail_memory(err) : describe(&(describer){ arena, out, err }, header);
}

fl_status fl_npy_parse(const char *start, size_t size, fl_npy_layout *layout, fl_error *err)
{
    fl_arena arena = { 0 };
    fl_npy_contents contents;
    fl_status status = fl_npy_describe(start, size, &arena, &contents, err);
    const fl_npy_array *array = contents.arrays;
    if (status == FL_OK && contents.is_fortran)
        status =
            fl_fail(err, FL_ERR_DATA, "it is in Fortran order; save numpy.ascontiguousarray(array) instead");
    else if (status == FL_OK &&
             (*array->name || array->kind == 'U' || array->stored_size != fl_type_item_size(&array->type)))
        status = fl_fail(err, FL_ERR_DATA, "it holds fields, Unicode or long doubles; save plain numbers");
    else if (status == FL_OK)
        *layout = (fl_npy_layout){ array->type, array->offset, array->is_big_endian };
    fl_arena_free(&arena);
    return status;
}
