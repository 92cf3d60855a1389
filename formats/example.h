/*
 * tf.train.Example: a map from names to lists of byte strings, floats or integers. A SequenceExample's
 * context has the same field number, so it reads as one. The layout that every common writer uses is
 * handled inline, and all else that protobuf allows in example.c.
 */
#pragma once

#include "base/arena.h"
#include "formats/protobuf.h"
#include "formats/varints.h"

/* Readable bytes that must follow a record. */
#define FL_EXAMPLE_SLACK FL_VARINT_SLACK

/* The field numbers of a Feature. */
typedef enum fl_list_kind {
    FL_LIST_UNSET,
    FL_LIST_BYTES,
    FL_LIST_FLOAT,
    FL_LIST_INT64
} fl_list_kind;

/* Start with { .record = PAYLOAD }. */
typedef struct fl_example {
    fl_span record, features;
    bool is_malformed;
} fl_example;

typedef struct fl_feature {
    fl_span name;
    fl_span fields; /* Those of the map's entry that hold the value. */
} fl_feature;

/* Packed, however it was stored: floats, varints, or strings for fl_take_sized(). Slack follows it. */
typedef struct fl_list {
    fl_list_kind kind;
    fl_span values;
} fl_list;

/* "bytes", "float", "int64" */
const char *fl_list_kind_name(fl_list_kind kind);

/* The general forms of the two functions below. */
bool fl_example_next_in_any_layout(fl_example *example, fl_feature *feature);
FL_NODISCARD fl_status fl_feature_list_in_any_layout(fl_span fields, fl_arena *scratch, fl_list *list);

static inline bool fl_take_tagged(fl_span *span, uint8_t tag, fl_span *value)
{
    return span->next < span->end && *span->next++ == tag && fl_take_sized(span, value);
}

/* Narrow a message that is one field with this tag to that field's value. */
static inline bool fl_enter_only_field(fl_span *message, uint8_t tag)
{
    fl_span rest = *message;
    return fl_take_tagged(&rest, tag, message) && rest.next == rest.end;
}

/* False at the end, or if `is_malformed`. When a name comes again, its last feature counts. */
static inline bool fl_example_next(fl_example *example, fl_feature *feature)
{
    if (example->features.next == example->features.end) {
        fl_span record = example->record;
        if (record.next == record.end)
            return false;
        if (fl_take_tagged(&record, FL_TAG(1, BYTES), &example->features))
            example->record = record;
    }
    fl_span features = example->features, entry = { 0 };
    if (fl_take_tagged(&features, FL_TAG(1, BYTES), &entry) &&
        fl_take_tagged(&entry, FL_TAG(1, BYTES), &feature->name)) {
        feature->fields = entry;
        if (fl_enter_only_field(&entry, FL_TAG(2, BYTES))) {
            example->features = features;
            return true;
        }
    }
    /* Copies, so that the caller's structs can stay in registers. */
    fl_example state = *example;
    fl_feature found = { 0 };
    bool is_found = fl_example_next_in_any_layout(&state, &found);
    *example = state;
    *feature = found;
    return is_found;
}

/* FL_OK, FL_ERR_DATA if it is malformed, or FL_ERR_NO_MEMORY. The list is in the record or in `scratch`. */
FL_NODISCARD static inline fl_status fl_feature_list(fl_span fields, fl_arena *scratch, fl_list *list)
{
    fl_span inner = fields;
    if (fl_enter_only_field(&inner, FL_TAG(2, BYTES)) && inner.next < inner.end) {
        uint8_t tag = *inner.next;
        bool is_list = tag == FL_TAG(1, BYTES) || tag == FL_TAG(2, BYTES) || tag == FL_TAG(3, BYTES);
        if (is_list && fl_enter_only_field(&inner, tag)) {
            const uint8_t *length = inner.next + 1;
            if (fl_enter_only_field(&inner, FL_TAG(1, BYTES)) &&
                (tag != FL_TAG(FL_LIST_FLOAT, BYTES) || fl_span_size(inner) % sizeof(float) == 0)) {
                list->kind = tag >> 3;
                list->values = (fl_span){ list->kind == FL_LIST_BYTES ? length : inner.next, inner.end };
                return FL_OK;
            }
        }
    }
    fl_list general = { 0 };
    fl_status status = fl_feature_list_in_any_layout(fields, scratch, &general);
    *list = general;
    return status;
}

/* Pack a Feature message at `out`, which has room for as many bytes. False if it is malformed. */
bool fl_feature_pack(fl_span feature, uint8_t *out, fl_list *list);

size_t fl_list_count(const fl_list *list);

typedef struct fl_string_sizes {
    size_t count, total, longest;
} fl_string_sizes;

/* Of a list of bytes. */
fl_string_sizes fl_list_string_sizes(fl_span values);
