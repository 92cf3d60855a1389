#include "formats/mindrecord/row.h"

#include <endian.h>

#include <mpack.h>

#include "base/numbers.h"

enum {
    COUNT_BYTES = 4, /* Before packed integers. Two bits for each then give its width. */
    EMPTY_BLOB_BYTES = 4,
    INT64_MARK = 0xd3
};

static uint64_t load_u64(const uint8_t *bytes)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static uint8_t *put_u64(uint8_t *out, uint64_t value)
{
    return mempcpy(out, &value, sizeof value);
}

bool fl_mind_unwrap(fl_span *part)
{
    fl_span length;
    return fl_take_bytes(part, FL_MIND_LENGTH_BYTES, &length) &&
           le64toh(load_u64(length.next)) == fl_span_size(*part);
}

/* A number, or the head of a map; or a string, with its `text`. */
static bool take_token(fl_span *bytes, mpack_token_t *token, fl_span *text)
{
    mpack_tokbuf_t state = MPACK_TOKBUF_INITIAL_VALUE;
    const char *next = (const char *)bytes->next;
    size_t left = fl_span_size(*bytes);
    if (left == 0 || mpack_read(&state, &next, &left, token) != MPACK_OK)
        return false;
    bytes->next = (const uint8_t *)next;
    return token->type != MPACK_TOKEN_STR || fl_take_bytes(bytes, token->length, text);
}

/* A float is stored in 32 bits whenever that is exact, whatever its field's type. */
static bool read_number(mpack_token_t token, fl_dtype dtype, fl_mind_value *value)
{
    const uint8_t *start = (const uint8_t *)&value->number;
    value->bytes = (fl_span){ start, start + fl_dtype_size(dtype) };
    bool is_whole = token.type == MPACK_TOKEN_SINT ||
                    (token.type == MPACK_TOKEN_UINT && mpack_unpack_uint(token) <= INT64_MAX);
    int64_t whole = !is_whole                        ? 0
                    : token.type == MPACK_TOKEN_SINT ? mpack_unpack_sint(token)
                                                     : (int64_t)mpack_unpack_uint(token);
    bool is_real = token.type == MPACK_TOKEN_FLOAT;
    double real = is_real ? mpack_unpack_float(token) : (double)whole;
    switch (dtype) {
    case FL_I32:
        value->number.i32 = (int32_t)whole;
        return is_whole && value->number.i32 == whole;
    case FL_I64:
        value->number.i64 = whole;
        return is_whole;
    case FL_F32:
        value->number.f32 = (float)real;
        return is_whole || is_real;
    default:
        value->number.f64 = real;
        return is_whole || is_real;
    }
}

/* Keys come in the fields' order, so the search starts after the last that was found. -1 if there is none. */
static int find_raw_field(const fl_mind_schema *schema, fl_span name, int last)
{
    for (int tried = 0, field = last; tried < schema->count; tried++) {
        field = field + 1 < schema->count ? field + 1 : 0;
        if (schema->fields[field].part == FL_MIND_RAW && fl_span_is(name, schema->fields[field].name))
            return field;
    }
    return -1;
}

static fl_status split_raw(const fl_mind_schema *schema, fl_span bytes, fl_mind_value *values, fl_error *err)
{
    mpack_token_t map, key, token;
    fl_span name = { 0 }, text = { 0 };
    bool is_sound = take_token(&bytes, &map, &text) && map.type == MPACK_TOKEN_MAP &&
                    map.length == (uint32_t)(schema->count - schema->blob_count);
    for (int i = 0; i < schema->count; i++)
        if (schema->fields[i].part == FL_MIND_RAW)
            values[i].bytes.next = NULL;
    for (int i = 0, field = -1; is_sound && i < (int)map.length; i++) {
        is_sound = take_token(&bytes, &key, &name) && key.type == MPACK_TOKEN_STR &&
                   take_token(&bytes, &token, &text) && (field = find_raw_field(schema, name, field)) >= 0 &&
                   !values[field].bytes.next;
        if (!is_sound)
            break;
        fl_dtype dtype = schema->fields[field].type.dtype;
        values[field].bytes = text;
        if (dtype == FL_STRING ? token.type != MPACK_TOKEN_STR : !read_number(token, dtype, &values[field]))
            return fl_fail(err, FL_ERR_DATA, "the field '%s' does not hold a value of its type, %s",
                           schema->fields[field].name, fl_dtype_name(dtype));
    }
    if (is_sound && bytes.next == bytes.end)
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA, "its numbers and texts are damaged, or are not the schema's");
}

static fl_status split_blob(const fl_mind_schema *schema, fl_span bytes, fl_mind_value *values, fl_error *err)
{
    if (schema->blob_count == 1) {
        values[schema->blobs[0]].bytes = bytes;
        return FL_OK;
    }
    for (int i = 0; i < schema->blob_count; i++) {
        fl_span length;
        if (!fl_take_bytes(&bytes, FL_MIND_LENGTH_BYTES, &length) ||
            !fl_take_bytes(&bytes, be64toh(load_u64(length.next)), &values[schema->blobs[i]].bytes) ||
            (i + 1 == schema->blob_count && bytes.next != bytes.end))
            return fl_fail(err, FL_ERR_DATA, "the length of the field '%s' is damaged",
                           schema->fields[schema->blobs[i]].name);
    }
    return FL_OK;
}

fl_status fl_mind_split(const fl_mind_schema *schema, fl_mind_part part, fl_span bytes, fl_mind_value *values,
                        fl_error *err)
{
    return (part == FL_MIND_RAW ? split_raw : split_blob)(schema, bytes, values, err);
}

static fl_status refuse_packed(const fl_mind_field *field, fl_error *err)
{
    return fl_fail(err, FL_ERR_DATA, "the packed integers of the field '%s' are damaged", field->name);
}

static size_t codes_size(size_t count)
{
    return (count + 3) / 4;
}

fl_status fl_mind_measure(const fl_mind_field *field, bool is_packed, fl_span bytes, fl_type *out,
                          fl_error *err)
{
    size_t size = fl_span_size(bytes);
    if (field->part == FL_MIND_RAW) {
        *out =
            (fl_type){ field->type.dtype, .item_size = field->type.dtype == FL_STRING ? FL_MAX(size, 1) : 0 };
        return FL_OK;
    }
    if (is_packed) {
        size_t count = size >= COUNT_BYTES ? be64toh(load_u64(bytes.next)) >> 32 : 0;
        if (COUNT_BYTES + codes_size(count) + count > size)
            return refuse_packed(field, err);
        size = count * fl_dtype_size(field->type.dtype);
    }
    size_t item_size = FL_MAX(fl_dtype_size(field->type.dtype), 1);
    if (size % item_size == 0 && fl_mind_fit(field, size / item_size, out))
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA, "the field '%s' has %zu bytes of values, which do not fit its type, %s",
                   field->name, size, fl_mind_type_text(&field->type).text);
}

/* Each value is loaded as 8 bytes and cut to its width, so that no branch depends on the data. */
static inline bool unpack(fl_span bytes, size_t count, bool is_wide, void *out)
{
    const uint8_t *codes = bytes.next + COUNT_BYTES, *next = codes + codes_size(count);
    bool overflows = false;
    for (size_t i = 0; i < count && next <= bytes.end; i++) {
        unsigned width = 1U << (codes[i / 4] >> (6 - 2 * (i % 4)) & 3), unused = 64 - 8 * width;
        int64_t value = (int64_t)(le64toh(load_u64(next)) << unused) >> unused;
        next += width;
        if (is_wide)
            ((int64_t *)out)[i] = value;
        else
            overflows |= (((int32_t *)out)[i] = (int32_t)value) != value;
    }
    return next == bytes.end && !overflows;
}

fl_status fl_mind_decode(const fl_mind_field *field, bool is_packed, fl_span bytes, fl_tensor *out,
                         fl_error *err)
{
    if (is_packed) {
        bool is_sound = field->type.dtype == FL_I64
                            ? unpack(bytes, out->size / sizeof(int64_t), true, out->data)
                            : unpack(bytes, out->size / sizeof(int32_t), false, out->data);
        return is_sound ? FL_OK : refuse_packed(field, err);
    }
    /* Empty text takes one byte. */
    memset(mempcpy(out->data, bytes.next, fl_span_size(bytes)), 0, out->size - fl_span_size(bytes));
    return FL_OK;
}

size_t fl_mind_encoded_bound(const fl_mind_schema *schema, const fl_span *values)
{
    size_t bound = 64;
    for (int i = 0; i < schema->count; i++)
        bound += 32 + strlen(schema->fields[i].name) + fl_span_size(values[i]) + fl_span_size(values[i]) / 16;
    return bound;
}

static uint8_t *put_token(uint8_t *out, mpack_token_t token)
{
    mpack_tokbuf_t state = MPACK_TOKBUF_INITIAL_VALUE;
    char *next = (char *)out;
    size_t room = MPACK_MAX_TOKEN_LEN;
    mpack_write(&state, &next, &room, &token);
    return out + MPACK_MAX_TOKEN_LEN - room;
}

static uint8_t *put_text(uint8_t *out, const void *text, size_t size)
{
    return mempcpy(put_token(out, mpack_pack_str((uint32_t)size)), text, size);
}

static uint8_t *put_number(uint8_t *out, fl_dtype dtype, fl_span bytes)
{
    fl_mind_value value = { 0 };
    memcpy(&value.number, bytes.next, fl_dtype_size(dtype));
    if (fl_dtype_is_float(dtype))
        return put_token(out, mpack_pack_float(dtype == FL_F32 ? value.number.f32 : value.number.f64));
    int64_t whole = dtype == FL_I32 ? value.number.i32 : value.number.i64;
    if (whole >= INT8_MIN)
        return put_token(out, mpack_pack_sint(whole));
    /* libmpack 1.0.5 chooses too few bytes for some negative numbers. */
    *out = INT64_MARK;
    return put_u64(out + 1, htobe64((uint64_t)whole));
}

/* With no raw field, MindSpore stores {"id": 0}. */
static uint8_t *put_raw(const fl_mind_schema *schema, const fl_span *values, uint8_t *out)
{
    int count = schema->count - schema->blob_count;
    out = put_token(out, mpack_pack_map((uint32_t)FL_MAX(count, 1)));
    if (count == 0)
        return put_token(put_text(out, "id", 2), mpack_pack_uint(0));
    for (int i = 0; i < schema->count; i++) {
        const fl_mind_field *field = &schema->fields[i];
        if (field->part != FL_MIND_RAW)
            continue;
        out = put_text(out, field->name, strlen(field->name));
        out = field->type.dtype == FL_STRING ? put_text(out, values[i].next, fl_span_size(values[i]))
                                             : put_number(out, field->type.dtype, values[i]);
    }
    return out;
}

static uint8_t *pack(fl_span values, size_t item_size, uint8_t *out)
{
    size_t count = fl_span_size(values) / item_size;
    put_u64(out, htobe64((uint64_t)count << 32));
    uint8_t *codes = memset(out + COUNT_BYTES, 0, codes_size(count)), *next = codes + codes_size(count);
    for (size_t i = 0; i < count; i++) {
        int32_t narrow;
        memcpy(&narrow, values.next + i * item_size, sizeof narrow);
        int64_t value = item_size == sizeof narrow ? narrow : (int64_t)load_u64(values.next + i * item_size);
        int code = (value != (int8_t)value) + (value != (int16_t)value) + (value != (int32_t)value);
        codes[i / 4] |= (uint8_t)(code << (6 - 2 * (i % 4)));
        put_u64(next, htole64((uint64_t)value));
        next += 1 << code;
    }
    return next;
}

static uint8_t *put_blob(const fl_mind_schema *schema, const fl_span *values, uint8_t *out, int64_t *saved)
{
    if (schema->blob_count == 0)
        return (uint8_t *)memset(out, 0, EMPTY_BLOB_BYTES) + EMPTY_BLOB_BYTES;
    for (int i = 0; i < schema->blob_count; i++) {
        const fl_mind_field *field = &schema->fields[schema->blobs[i]];
        fl_span value = values[schema->blobs[i]];
        uint8_t *start = schema->blob_count > 1 ? out + FL_MIND_LENGTH_BYTES : out;
        uint8_t *end = fl_mind_is_packable(field) ? pack(value, fl_dtype_size(field->type.dtype), start)
                                                  : mempcpy(start, value.next, fl_span_size(value));
        if (schema->blob_count > 1)
            put_u64(out, htobe64((uint64_t)(end - start)));
        *saved += (int64_t)fl_span_size(value) - (end - start);
        out = end;
    }
    return out;
}

int64_t fl_mind_encode(const fl_mind_schema *schema, const fl_span *values, uint8_t *out,
                       fl_span parts[FL_MIND_PARTS])
{
    int64_t saved = 0;
    for (int part = 0; part < FL_MIND_PARTS; part++) {
        uint8_t *start = out + FL_MIND_LENGTH_BYTES;
        uint8_t *end =
            part == FL_MIND_RAW ? put_raw(schema, values, start) : put_blob(schema, values, start, &saved);
        put_u64(out, htole64((uint64_t)(end - start)));
        parts[part] = (fl_span){ out, end };
        out = end;
    }
    return saved;
}
