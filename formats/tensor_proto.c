#include "formats/tensor_proto.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"

enum {
    DTYPE = FL_TAG(1, VARINT),
    SHAPE = FL_TAG(2, BYTES),
    CONTENT = FL_TAG(4, BYTES),
    SHAPE_DIMENSION = FL_TAG(2, BYTES),
    SHAPE_IS_UNKNOWN = FL_TAG(3, VARINT),
    DIMENSION_SIZE = FL_TAG(1, VARINT)
};

/* The field numbers of the lists. */
enum {
    FLOATS = 5,
    DOUBLES = 6,
    INTS = 7,
    STRINGS = 8,
    INT64S = 10,
    BOOLS = 11,
    HALF_BITS = 13,
    UINT32S = 16,
    UINT64S = 17
};

/* By TensorFlow's DataType. */
static const struct {
    fl_dtype dtype;
    uint32_t list;
} kinds[] = {
    [1] = { FL_F32, FLOATS },      [2] = { FL_F64, DOUBLES },  [3] = { FL_I32, INTS },
    [4] = { FL_U8, INTS },         [5] = { FL_I16, INTS },     [6] = { FL_I8, INTS },
    [7] = { FL_STRING, STRINGS },  [9] = { FL_I64, INT64S },   [10] = { FL_BOOL, BOOLS },
    [14] = { FL_BF16, HALF_BITS }, [17] = { FL_U16, INTS },    [19] = { FL_F16, HALF_BITS },
    [22] = { FL_U32, UINT32S },    [23] = { FL_U64, UINT64S },
};

static fl_status fail_malformed(fl_error *err)
{
    return fl_fail(err, FL_ERR_DATA,
                   "these bytes are no serialized tensor; choose another `column`, or use decode_raw for an "
                   "array's own bytes");
}

static uint64_t number_in(fl_span varint)
{
    uint64_t number;
    return fl_take_varint(&varint, &number) ? number : UINT64_MAX;
}

static bool read_shape(fl_span shape, fl_type *type)
{
    for (fl_field field; shape.next < shape.end;) {
        if (!fl_take_field(&shape, &field) || (field.tag == SHAPE_IS_UNKNOWN && number_in(field.value)))
            return false;
        if (field.tag != SHAPE_DIMENSION)
            continue;
        fl_span value;
        bool is_malformed = false;
        uint64_t size =
            fl_find_field(&field.value, DIMENSION_SIZE, &value, &is_malformed) ? number_in(value) : 0;
        if (is_malformed || size > INT32_MAX)
            return false;
        /* A rank past the limit is counted once, so that the caller can name it. */
        if (type->rank < FL_MAX_RANK)
            type->shape[type->rank] = (int64_t)size;
        type->rank += type->rank <= FL_MAX_RANK;
    }
    return true;
}

static bool is_known_kind(uint64_t number)
{
    return number < FL_COUNT_OF(kinds) && kinds[number].list;
}

bool fl_tensor_proto_is_evident(fl_span bytes)
{
    fl_field dtype, shape, content;
    if (bytes.next == bytes.end || *bytes.next != DTYPE || !fl_take_field(&bytes, &dtype) ||
        !is_known_kind(number_in(dtype.value)))
        return false;
    fl_type type = { kinds[number_in(dtype.value)].dtype };
    if (!fl_take_field(&bytes, &shape) || shape.tag != SHAPE || !read_shape(shape.value, &type) ||
        type.rank > FL_MAX_RANK)
        return false;
    if (bytes.next == bytes.end)
        return type.rank > 0 && fl_type_elements(&type) == 0;
    if (!fl_take_field(&bytes, &content))
        return false;
    if (content.tag == CONTENT)
        return fl_span_size(content.value) == fl_type_bytes(&type);
    return content.tag == FL_TAG(kinds[number_in(dtype.value)].list, BYTES) &&
           (bytes.next == bytes.end || type.dtype == FL_STRING);
}

fl_status fl_tensor_proto_open(fl_span bytes, fl_tensor_proto *out, fl_error *err)
{
    *out = (fl_tensor_proto){ .message = bytes };
    uint64_t kind = 0;
    size_t longest = 1;
    for (fl_field field; bytes.next < bytes.end && *bytes.next;) {
        if (!fl_take_field(&bytes, &field) || (field.tag == SHAPE && !read_shape(field.value, &out->type)))
            return fail_malformed(err);
        /* Protobuf would merge them, and the first one's values would be lost. */
        if (field.tag == DTYPE && kind != 0)
            return fl_fail(err, FL_ERR_DATA, "these bytes are several tensors; store one in each feature");
        kind = field.tag == DTYPE ? number_in(field.value) : kind;
        out->content = field.tag == CONTENT ? field.value : out->content;
        if (field.tag == FL_TAG(STRINGS, BYTES))
            longest = FL_MAX(longest, fl_span_size(field.value));
    }
    out->message.end = bytes.next;
    while (bytes.next < bytes.end && !*bytes.next)
        bytes.next++;
    if (kind == 0 || bytes.next < bytes.end)
        return fail_malformed(err);
    if (!is_known_kind(kind))
        return fl_fail(
            err, FL_ERR_DATA,
            "the tensor has TensorFlow's type %" PRIu64 "; store real numbers, booleans or strings", kind);
    if (out->type.rank > FL_MAX_RANK)
        return fl_fail(err, FL_ERR_DATA, "the tensor has more dimensions than the limit of %d", FL_MAX_RANK);
    out->type.dtype = kinds[kind].dtype;
    out->type.item_size = out->type.dtype == FL_STRING ? longest : 0;
    out->list = kinds[kind].list;
    size_t size = fl_span_size(out->content);
    if (size > 0 && out->type.dtype == FL_STRING)
        return fail_malformed(err);
    if (size > 0 && size != fl_type_bytes(&out->type))
        return fl_fail(err, FL_ERR_DATA, "the tensor is %s, but holds %zu bytes; write it again",
                       fl_type_text(&out->type).text, size);
    return FL_OK;
}

/* Every CPU that feedline runs on is little-endian, as the format is. */
static bool take_value(const fl_tensor_proto *tensor, fl_span *values, uint8_t *out)
{
    size_t size = fl_type_item_size(&tensor->type);
    fl_span bytes = *values;
    uint64_t number;
    if (tensor->list == STRINGS) {
        memset(mempcpy(out, bytes.next, fl_span_size(bytes)), 0, size - fl_span_size(bytes));
        values->next = values->end;
    } else if (tensor->list == FLOATS || tensor->list == DOUBLES) {
        if (!fl_take_bytes(values, size, &bytes))
            return false;
        memcpy(out, bytes.next, size);
    } else {
        if (!fl_take_varint(values, &number))
            return false;
        number = tensor->list == BOOLS ? number != 0 : number;
        memcpy(out, &number, size);
    }
    return true;
}

fl_status fl_tensor_proto_read(const fl_tensor_proto *tensor, void *out, fl_error *err)
{
    size_t size = fl_type_bytes(&tensor->type), item_size = fl_type_item_size(&tensor->type), done = 0;
    uint8_t *bytes = out;
    if (size == 0)
        return FL_OK;
    if (fl_span_size(tensor->content) > 0) {
        if (tensor->type.dtype == FL_BOOL)
            fl_cast(out, FL_BOOL, tensor->content.next, FL_U8, size);
        else
            memcpy(out, tensor->content.next, size);
        return FL_OK;
    }
    fl_span message = tensor->message;
    for (fl_field field; message.next < message.end && fl_take_field(&message, &field);) {
        bool is_string = tensor->list == STRINGS;
        if (field.tag >> 3 != tensor->list || (is_string && field.tag != FL_TAG(STRINGS, BYTES)))
            continue;
        for (; is_string || field.value.next < field.value.end; is_string = false, done += item_size)
            if (done == size || !take_value(tensor, &field.value, bytes + done))
                return fl_fail(err, FL_ERR_DATA,
                               "the tensor is %s, which its values do not fit; write it again",
                               fl_type_text(&tensor->type).text);
    }
    if (done == 0)
        memset(bytes, 0, size);
    for (; done > 0 && done < size; done += item_size)
        memcpy(bytes + done, bytes + done - item_size, item_size);
    return FL_OK;
}
