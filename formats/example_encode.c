#include "formats/example_encode.h"

#include <string.h>

/* Every field here is length-delimited, and all but a feature's list and an entry's value are number 1. */
enum {
    FIRST_FIELD = 1,
    VALUE_FIELD = 2,
    SIZED_WIRE_TYPE = 2
};

static size_t varint_size(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

static uint8_t *put_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out = (uint8_t)value;
    return out + 1;
}

static size_t field_size(size_t content)
{
    return 1 + varint_size(content) + content;
}

static uint8_t *begin_field(uint8_t *out, int number, size_t content)
{
    *out = (uint8_t)(number << 3 | SIZED_WIRE_TYPE);
    return put_varint(out + 1, content);
}

static uint8_t *put_field(uint8_t *out, const void *content, size_t size)
{
    out = begin_field(out, FIRST_FIELD, size);
    return size > 0 ? mempcpy(out, content, size) : out;
}

static const uint8_t *string_at(const fl_new_feature *feature, size_t index, size_t *length)
{
    const uint8_t *string = (const uint8_t *)feature->values + index * feature->width;
    *length = feature->width;
    while (feature->is_padded && *length > 0 && string[*length - 1] == 0)
        --*length;
    return string;
}

/* Of the packed numbers, or of all the strings' fields. */
static size_t values_size(const fl_new_feature *feature)
{
    if (feature->kind == FL_LIST_FLOAT)
        return feature->count * sizeof(float);
    size_t size = 0, length;
    for (size_t i = 0; feature->kind == FL_LIST_INT64 && i < feature->count; i++)
        size += varint_size(((const uint64_t *)feature->values)[i]);
    for (size_t i = 0; feature->kind == FL_LIST_BYTES && i < feature->count; i++) {
        string_at(feature, i, &length);
        size += field_size(length);
    }
    return size;
}

static size_t list_size(const fl_new_feature *feature)
{
    bool is_packed = feature->kind != FL_LIST_BYTES && feature->count > 0;
    return is_packed ? field_size(feature->values_size) : feature->values_size;
}

static size_t entry_size(const fl_new_feature *feature)
{
    return field_size(strlen(feature->name)) + field_size(field_size(list_size(feature)));
}

static size_t entries_size(const fl_new_feature *features, int count)
{
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += field_size(entry_size(&features[i]));
    return size;
}

size_t fl_example_measure(fl_new_feature *features, int count)
{
    for (int i = 0; i < count; i++)
        features[i].values_size = values_size(&features[i]);
    return field_size(entries_size(features, count));
}

static uint8_t *put_list(uint8_t *out, const fl_new_feature *feature)
{
    if (feature->count == 0)
        return out;
    if (feature->kind == FL_LIST_FLOAT)
        return put_field(out, feature->values, feature->values_size);
    if (feature->kind == FL_LIST_INT64) {
        out = begin_field(out, FIRST_FIELD, feature->values_size);
        for (size_t i = 0; i < feature->count; i++)
            out = put_varint(out, ((const uint64_t *)feature->values)[i]);
        return out;
    }
    for (size_t i = 0, length; i < feature->count; i++) {
        const uint8_t *string = string_at(feature, i, &length);
        out = put_field(out, string, length);
    }
    return out;
}

void fl_example_encode(const fl_new_feature *features, int count, uint8_t *out)
{
    out = begin_field(out, FIRST_FIELD, entries_size(features, count));
    for (const fl_new_feature *feature = features; feature < features + count; feature++) {
        out = begin_field(out, FIRST_FIELD, entry_size(feature));
        out = put_field(out, feature->name, strlen(feature->name));
        out = begin_field(out, VALUE_FIELD, field_size(list_size(feature)));
        out = begin_field(out, (int)feature->kind, list_size(feature));
        out = put_list(out, feature);
    }
}
