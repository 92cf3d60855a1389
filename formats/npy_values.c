/* From an .npy file's bytes to a dense array in row-major order. */
#include "formats/npy.h"

#include <string.h>

#include <utf8proc.h>

fl_npy_array fl_npy_first_item(const fl_npy_array *array)
{
    fl_npy_array item = *array;
    item.type = fl_type_of_item(array->type);
    memmove(item.strides, item.strides + 1, (size_t)item.type.rank * sizeof *item.strides);
    return item;
}

uint64_t fl_npy_extent(const fl_npy_array *array)
{
    uint64_t extent = array->stored_size;
    for (int i = 0; i < array->type.rank; i++)
        extent += (uint64_t)(array->type.shape[i] - 1) * array->strides[i];
    return fl_type_elements(&array->type) > 0 ? extent : 0;
}

static bool keeps_values(const fl_npy_array *array)
{
    return !array->is_big_endian && array->kind != 'b' && array->kind != 'U' &&
           array->stored_size == fl_type_item_size(&array->type);
}

bool fl_npy_is_native(const fl_npy_array *array)
{
    uint64_t dense = array->stored_size;
    for (int i = array->type.rank; i-- > 0; dense *= (uint64_t)array->type.shape[i])
        if (array->type.shape[i] > 1 && array->strides[i] != dense)
            return false;
    return keeps_values(array);
}

static void load(void *out, const uint8_t *stored, size_t size, bool is_big_endian)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)out)[i] = stored[is_big_endian ? size - 1 - i : i];
}

/* UTF-8 is never longer than the UTF-32 that NumPy stores. */
static void encode_text(const fl_npy_array *array, const uint8_t *stored, uint8_t *out)
{
    const int32_t replacement = 0xfffd;
    memset(out, 0, array->type.item_size);
    for (size_t at = 0; at < array->stored_size; at += sizeof(int32_t)) {
        int32_t code;
        load(&code, stored + at, sizeof code, array->is_big_endian);
        out += utf8proc_encode_char(utf8proc_codepoint_valid(code) ? code : replacement, out);
    }
}

static void convert_one(const fl_npy_array *array, const uint8_t *stored, uint8_t *out)
{
    if (array->kind == 'U') {
        encode_text(array, stored, out);
    } else if (array->kind == 'b') {
        *out = *stored != 0;
    } else if (array->stored_size > fl_type_item_size(&array->type)) {
        /* As for NumPy, the bytes are in this CPU's own format. */
        long double wide;
        load(&wide, stored, sizeof wide, array->is_big_endian);
        memcpy(out, &(double){ (double)wide }, sizeof(double));
    } else if (array->stored_size == 0) {
        *out = 0;
    } else {
        load(out, stored, array->stored_size, array->is_big_endian);
    }
}

/* Returns the end of what it has written. */
static uint8_t *convert_from(const fl_npy_array *array, int axis, const uint8_t *stored, uint8_t *out)
{
    size_t size = fl_type_item_size(&array->type);
    if (axis == array->type.rank) {
        convert_one(array, stored, out);
        return out + size;
    }
    int64_t count = array->type.shape[axis];
    uint64_t stride = array->strides[axis];
    if (axis + 1 < array->type.rank) {
        for (int64_t i = 0; i < count; i++)
            out = convert_from(array, axis + 1, stored + (uint64_t)i * stride, out);
        return out;
    }
    if (stride == size && keeps_values(array))
        return mempcpy(out, stored, (size_t)count * size);
    for (int64_t i = 0; i < count; i++, out += size)
        convert_one(array, stored + (uint64_t)i * stride, out);
    return out;
}

void fl_npy_convert(const fl_npy_array *array, const void *stored, void *out)
{
    if (fl_type_elements(&array->type) > 0)
        convert_from(array, 0, stored, out);
}
