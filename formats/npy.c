#include "formats/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/numbers.h"

size_t fl_npy_header(const fl_type *type, char header[FL_NPY_HEADER_CAPACITY])
{
    static const char kinds[FL_DTYPE_COUNT + 1] = "biiiiuuuufffuS";
    static const uint8_t magic[] = { 0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0 };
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
