#include "formats/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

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

/* The header is a Python dictionary. A missing key gives "", which no value's reader accepts. */
static const char *value_of(const char *header, const char *key)
{
    const char *found = strstr(header, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\" :") : "";
}

static fl_status parse_descr(const char *descr, fl_npy_layout *layout, fl_error *err)
{
    if (*descr == '[')
        return fl_fail(err, FL_ERR_DATA, "it holds a structured array; save each field as a file of its own");
    if (!descr[0] || !descr[1])
        return damaged(err);
    bool is_big_endian = *descr == '>';
    const char *kind = descr + (strchr("<>|=", *descr) != NULL);
    unsigned long size = strtoul(kind + 1, NULL, 10);
    for (fl_dtype dtype = 0; dtype <= FL_STRING; dtype++) {
        bool is_string = dtype == FL_STRING;
        if (kinds[dtype] == *kind &&
            (is_string ? size > 0 && size <= INT32_MAX : size == fl_dtype_size(dtype))) {
            layout->type = (fl_type){ dtype, .item_size = is_string ? size : 0 };
            layout->is_big_endian = is_big_endian && fl_dtype_size(dtype) > 1;
            return FL_OK;
        }
    }
    if (*kind == 'O')
        return fl_fail(err, FL_ERR_DATA,
                       "it holds pickled Python objects; save an array of numbers, with rows of one shape");
    if (*kind == 'U')
        return fl_fail(err, FL_ERR_DATA, "it holds Unicode strings; save numpy.char.encode(array) instead");
    return fl_fail(
        err, FL_ERR_DATA,
        "its type '%.*s' is not supported; save it as booleans, integers, floats of up to 64 bits, or bytes",
        (int)FL_MIN(strcspn(descr, "'\""), 16), descr);
}

static fl_status parse_shape(const char *text, fl_type *type, fl_error *err)
{
    if (*text++ != '(')
        return damaged(err);
    /* Python 2 wrote an L after a long integer. */
    for (char *end; *(text += strspn(text, "L, ")) != ')'; text = end) {
        if (type->rank == FL_MAX_RANK)
            return fl_fail(err, FL_ERR_DATA, "it has more than %d dimensions; reshape it", FL_MAX_RANK);
        int64_t size = strtoll(text, &end, 10);
        if (end == text || size < 0 || size == INT64_MAX)
            return damaged(err);
        type->shape[type->rank++] = size;
    }
    return FL_OK;
}

static fl_status check_order(const char *is_fortran, const fl_type *type, fl_error *err)
{
    int long_axes = 0;
    for (int i = 0; i < type->rank; i++)
        long_axes += type->shape[i] > 1;
    if (*is_fortran != 'T' && *is_fortran != 'F')
        return damaged(err);
    if (*is_fortran == 'T' && long_axes > 1)
        return fl_fail(err, FL_ERR_DATA,
                       "it is in Fortran order; save numpy.ascontiguousarray(array) instead");
    return FL_OK;
}

fl_status fl_npy_parse(const char *start, size_t size, fl_npy_layout *layout, fl_error *err)
{
    if (strncmp(start, "PK", 2) == 0)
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
    if (size < header_at)
        return damaged(err);
    for (size_t at = header_at; at > sizeof magic; at--)
        length = length << 8 | bytes[at - 1];
    char header[FL_NPY_LONGEST_HEADER];
    snprintf(header, sizeof header, "%.*s", (int)FL_MIN(length, size - header_at), start + header_at);
    layout->offset = header_at + length;
    fl_status status = parse_descr(value_of(header, "descr"), layout, err);
    if (status == FL_OK)
        status = layout->offset <= size ? parse_shape(value_of(header, "shape"), &layout->type, err)
                                        : damaged(err);
    return status == FL_OK ? check_order(value_of(header, "fortran_order"), &layout->type, err) : status;
}
