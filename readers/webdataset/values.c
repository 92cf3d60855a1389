#include "readers/webdataset/values.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/numbers.h"

#define MOST_INFLATED ((size_t)1 << 30)

static fl_status inflate_all(z_stream *stream, fl_arena *scratch, fl_span *out, fl_error *err)
{
    uint8_t *bytes = NULL;
    size_t size = 0, capacity = 0;
    int result = Z_OK;
    while (result == Z_OK ||
           (result == Z_STREAM_END && stream->avail_in > 0 && inflateReset(stream) == Z_OK)) {
        if (size == MOST_INFLATED)
            return fl_fail(err, FL_ERR_DATA, "inflated, it is beyond the limit of 1 GiB");
        if (size == capacity) {
            capacity = FL_MIN(4 * FL_MAX(size, stream->avail_in) + 1024, MOST_INFLATED);
            uint8_t *larger = fl_arena_alloc(scratch, capacity + 1);
            if (!larger)
                return fl_fail_memory(err);
            bytes = bytes ? memcpy(larger, bytes, size) : larger;
        }
        stream->next_out = bytes + size;
        stream->avail_out = (uInt)(capacity - size);
        result = inflate(stream, Z_NO_FLUSH);
        size = capacity - stream->avail_out;
    }
    bytes[size] = '\0';
    *out = (fl_span){ bytes, bytes + size };
    return result == Z_STREAM_END  ? FL_OK
           : result == Z_MEM_ERROR ? fl_fail_memory(err)
                                   : fl_fail(err, FL_ERR_DATA, "it is not GZIP data, or is damaged");
}

static fl_status gunzip(fl_span *bytes, fl_arena *scratch, fl_error *err)
{
    const int gzip_only = 16 + MAX_WBITS;
    z_stream stream = { .next_in = bytes->next, .avail_in = (uInt)fl_span_size(*bytes) };
    if (inflateInit2(&stream, gzip_only) != Z_OK)
        return fl_fail_memory(err);
    fl_status status = inflate_all(&stream, scratch, bytes, err);
    inflateEnd(&stream);
    return status;
}

static fl_status as_text(fl_span text, fl_json *out, fl_error *err)
{
    *out = (fl_json){ FL_JSON_STRING, .text = text = fl_without_bom(text) };
    for (size_t length; text.next < text.end; text.next += length) {
        length =
            *text.next < 0x80 ? *text.next != 0 : fl_utf8_length((const char *)text.next, fl_span_size(text));
        if (length == 0)
            return fl_fail(err, FL_ERR_DATA,
                           "it is not UTF-8 text without zeros, at byte %td; save it so, or give the column "
                           "`type: bytes`",
                           text.next - out->text.next);
    }
    return FL_OK;
}

static bool is_space(uint8_t c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

fl_status fl_number_or_text(fl_span text, fl_arena *scratch, fl_json *out, fl_error *err)
{
    fl_span core = fl_without_bom(text);
    while (core.next < core.end && is_space(*core.next))
        core.next++;
    while (core.next < core.end && is_space(core.end[-1]))
        core.end--;
    core.next += core.next < core.end && *core.next == '+';
    /* JSON would refuse leading zeros. */
    *out = (fl_json){ FL_JSON_INTEGER, .text = core };
    if (fl_json_integer(core, &(bool){ false }, &(uint64_t){ 0 }))
        return FL_OK;
    const fl_json *parsed;
    fl_status status = fl_json_parse(core, scratch, &parsed, err);
    if (status == FL_OK)
        *out = *parsed;
    return status == FL_ERR_DATA ? as_text(text, out, err) : status;
}

/* pandas writes NaN for any value that is missing, a caption too. */
static bool is_missing(const fl_json *value, fl_dtype dtype)
{
    return !value || value->kind == FL_JSON_NULL ||
           (value->kind == FL_JSON_FLOAT && dtype != FL_ANY_DTYPE && !fl_dtype_is_float(dtype) &&
            fl_span_is(value->text, "NaN"));
}

static fl_status find_keys(fl_open_sample *sample, const fl_sample_field *field, fl_dtype dtype,
                           fl_arena *scratch, fl_found_value *out, fl_error *err)
{
    fl_status status = FL_OK;
    if (sample->parsed != field) {
        status = out->choice->form.is_gzip ? gunzip(&out->bytes, scratch, err) : FL_OK;
        if (status == FL_OK)
            status = fl_json_parse(out->bytes, scratch, &sample->root, err);
        sample->parsed = status == FL_OK ? field : NULL;
    }
    const fl_json *value = status == FL_OK ? fl_json_find(sample->root, out->choice->keys) : NULL;
    if (is_missing(value, dtype)) {
        out->choice = NULL;
        return status;
    }
    out->value = *value;
    out->bytes = value->text;
    return FL_OK;
}

static fl_status open_array(fl_arena *scratch, fl_found_value *out, fl_error *err)
{
    size_t size = fl_span_size(out->bytes);
    fl_npy_contents contents;
    fl_status status = fl_npy_describe((const char *)out->bytes.next, size, scratch, &contents, err);
    if (status != FL_OK)
        return status;
    out->array = contents.arrays[0];
    if (*out->array.name)
        return fl_fail(err, FL_ERR_DATA, "it holds a structured array; save each of its fields as a member");
    return FL_MAX(contents.size, fl_type_bytes(&out->array.type)) > size - contents.offset
               ? fl_fail(err, FL_ERR_DATA, "the array is cut short")
               : FL_OK;
}

static fl_status open_field(const fl_sample_column *column, fl_arena *scratch, fl_found_value *out,
                            fl_error *err)
{
    fl_status status = out->choice->form.is_gzip ? gunzip(&out->bytes, scratch, err) : FL_OK;
    if (status != FL_OK || column->reading == FL_READ_BYTES)
        return status;
    if (column->reading == FL_READ_ARRAY)
        return open_array(scratch, out, err);
    fl_dtype dtype = column->type.dtype;
    bool is_text = dtype == FL_ANY_DTYPE ? out->choice->form.content != FL_FIELD_INTEGER : dtype == FL_STRING;
    return is_text ? as_text(out->bytes, &out->value, err)
                   : fl_number_or_text(out->bytes, scratch, &out->value, err);
}

static fl_status blame(const fl_field_choice *choice, fl_status status, fl_error *err)
{
    if (status == FL_ERR_DATA)
        fl_error_prefix(err, "field '%s%s%s'", choice->field, choice->keys ? "." : "",
                        choice->keys ? choice->keys : "");
    return status;
}

fl_status fl_sample_value(fl_open_sample *sample, const fl_sample_column *column, fl_arena *scratch,
                          fl_found_value *out, fl_error *err)
{
    out->choice = NULL;
    for (const fl_field_choice *choice = column->choices; choice < column->choices + column->count;
         choice++) {
        const fl_sample_field *field = fl_sample_find(&sample->sample, choice->field);
        if (!field)
            continue;
        out->choice = choice;
        out->bytes = field->bytes;
        fl_status status = choice->keys ? find_keys(sample, field, column->type.dtype, scratch, out, err)
                                        : open_field(column, scratch, out, err);
        if (status != FL_OK || out->choice)
            return blame(choice, status, err);
    }
    return FL_OK;
}

static fl_status array_to_tensor(const fl_found_value *found, const fl_sample_column *column,
                                 fl_context *context, fl_tensor *out)
{
    const fl_type *stored = &found->array.type, *usual = &column->type;
    bool is_cast = usual->dtype != FL_ANY_DTYPE && usual->dtype != stored->dtype;
    if ((usual->rank != FL_ANY_RANK && usual->rank != stored->rank) ||
        (is_cast &&
         (column->stated == FL_ANY_DTYPE || stored->dtype == FL_STRING || usual->dtype == FL_STRING)))
        return fl_fail(&context->error, FL_ERR_DATA,
                       "the array is %s, and the column is %s; give it a `type`", fl_type_text(stored).text,
                       fl_type_text(usual).text);
    fl_tensor uncast = { 0 }, *first = is_cast ? &uncast : out;
    fl_status status = fl_output(context, first, stored);
    if (status != FL_OK)
        return status;
    fl_npy_convert(&found->array, found->bytes.next + found->array.offset, first->data);
    if (!is_cast)
        return FL_OK;
    fl_type type = *stored;
    type.dtype = usual->dtype;
    if ((status = fl_output(context, out, &type)) == FL_OK)
        fl_cast(out->data, type.dtype, uncast.data, stored->dtype, fl_type_elements(stored));
    return status;
}

fl_status fl_found_to_tensor(const fl_found_value *found, const fl_sample_column *column, bool last,
                             fl_context *context, fl_tensor *out)
{
    if (column->reading == FL_READ_VALUE)
        return blame(found->choice, fl_json_to_tensor(&found->value, &column->type, context, out),
                     &context->error);
    if (column->reading == FL_READ_ARRAY)
        return blame(found->choice, array_to_tensor(found, column, context, out), &context->error);
    size_t size = fl_span_size(found->bytes);
    const fl_type type = { FL_U8, 1, { (int64_t)size } };
    if (last && !out->data) {
        *out = (fl_tensor){ type, (void *)found->bytes.next, size };
        return FL_OK;
    }
    fl_status status = fl_output(context, out, &type);
    if (status == FL_OK)
        memcpy(out->data, found->bytes.next, size);
    return status;
}
