#include "formats/example_encode.h"

#include <string.h>

/* Every field here is length-delimited. A Feature's list has the number of its kind. */
enum {
    FIRST_FIELD = 1,
    VALUE_FIELD = 2,
    FEATURE_LISTS_FIELD = 2
};

static size_t varint_size(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

static size_t field_size(size_t content)
{
    return 1 + varint_size(content) + content;
}

static uint8_t *begin_field(uint8_t *out, int number, size_t content)
{
    *out = (uint8_t)FL_TAG(number, BYTES);
    return fl_put_varint(out + 1, content);
}

static uint8_t *put_field(uint8_t *out, const void *content, size_t size)
{
    out = begin_field(out, FIRST_FIELD, size);
    return size > 0 ? mempcpy(out, content, size) : out;
}

static const uint8_t *string_at(const fl_new_feature *feature, size_t index, size_t *length)
{
    const int64_t *offsets = feature->offsets;
    const uint8_t *string =
        (const uint8_t *)feature->values + (offsets ? (size_t)offsets[index] : index) * feature->width;
    *length = (offsets ? (size_t)(offsets[index + 1] - offsets[index]) : 1) * feature->width;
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

/* Of a Feature, or a FeatureList. */
static size_t message_size(const fl_new_feature *feature)
{
    return feature->steps ? feature->values_size : field_size(list_size(feature));
}

static size_t entry_size(const fl_new_feature *feature)
{
    return field_size(strlen(feature->name)) + field_size(message_size(feature));
}

static size_t entries_size(const fl_new_feature *features, int count, bool are_lists)
{
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += (features[i].steps != NULL) == are_lists ? field_size(entry_size(&features[i])) : 0;
    return size;
}

size_t fl_example_measure(fl_new_feature *features, int count)
{
    for (fl_new_feature *feature = features; feature < features + count; feature++) {
        feature->values_size = feature->steps ? 0 : values_size(feature);
        for (size_t i = 0; feature->steps && i < feature->count; i++) {
            feature->steps[i].values_size = values_size(&feature->steps[i]);
            feature->values_size += field_size(message_size(&feature->steps[i]));
        }
    }
    size_t lists = entries_size(features, count, true);
    return field_size(entries_size(features, count, false)) + (lists > 0 ? field_size(lists) : 0);
}

static uint8_t *put_list(uint8_t *out, const fl_new_feature *feature)
{
    out = begin_field(out, (int)feature->kind, list_size(feature));
    if (feature->count == 0)
        return out;
    if (feature->kind == FL_LIST_FLOAT)
        return put_field(out, feature->values, feature->values_size);
    if (feature->kind == FL_LIST_INT64) {
        out = begin_field(out, FIRST_FIELD, feature->values_size);
        for (size_t i = 0; i < feature->count; i++)
            out = fl_put_varint(out, ((const uint64_t *)feature->values)[i]);
        return out;
    }
    for (size_t i = 0, length; i < feature->count; i++) {
        const uint8_t *string = string_at(feature, i, &length);
        out = put_field(out, string, length);
    }
    return out;
}

static uint8_t *put_entry(uint8_t *out, const fl_new_feature *feature)
{
    out = begin_field(out, FIRST_FIELD, entry_size(feature));
    out = put_field(out, feature->name, strlen(feature->name));
    out = begin_field(out, VALUE_FIELD, message_size(feature));
    for (size_t i = 0; feature->steps && i < feature->count; i++)
        out = put_list(begin_field(out, FIRST_FIELD, message_size(&feature->steps[i])), &feature->steps[i]);
    return feature->steps ? out : put_list(out, feature);
}

void fl_example_encode(const fl_new_feature *features, int count, uint8_t *out)
{
    for (int are_lists = 0; are_lists <= 1; are_lists++) {
        size_t size = entries_size(features, count, are_lists);
        if (size > 0 || !are_lists)
            out = begin_field(out, are_lists ? FEATURE_LISTS_FIELD : FIRST_FIELD, size);
        for (int i = 0; i < count; i++)
            out = (features[i].steps != NULL) == are_lists ? put_entry(out, &features[i]) : out;
    }
}
