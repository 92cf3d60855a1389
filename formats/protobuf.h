/* The protobuf wire format. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define FL_LONGEST_VARINT 10

/* Bytes that are yet to be read. */
typedef struct fl_span {
    const uint8_t *next, *end;
} fl_span;

typedef enum fl_wire_type {
    FL_WIRE_VARINT = 0,
    FL_WIRE_FIXED64 = 1,
    FL_WIRE_BYTES = 2,
    FL_WIRE_GROUP = 3,
    FL_WIRE_GROUP_END = 4,
    FL_WIRE_FIXED32 = 5
} fl_wire_type;

#define FL_TAG(number, wire_type) ((number) << 3 | FL_WIRE_##wire_type)

typedef struct fl_field {
    uint32_t tag;
    fl_span value; /* Still encoded, but without a length in front. */
} fl_field;

static inline size_t fl_span_size(fl_span span)
{
    return (size_t)(span.end - span.next);
}

static inline bool fl_span_is(fl_span span, const char *text)
{
    return fl_span_size(span) == strlen(text) && memcmp(span.next, text, strlen(text)) == 0;
}

/* These take one thing off the front of `span`, and return false if it is malformed. */
static inline bool fl_take_varint(fl_span *span, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 7 * FL_LONGEST_VARINT && span->next < span->end; shift += 7) {
        uint8_t byte = *span->next++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static inline bool fl_take_bytes(fl_span *span, uint64_t size, fl_span *bytes)
{
    if (size > fl_span_size(*span))
        return false;
    *bytes = (fl_span){ span->next, span->next + size };
    span->next += size;
    return true;
}

/* A length, and that many bytes. */
static inline bool fl_take_sized(fl_span *span, fl_span *bytes)
{
    if (__builtin_expect(span->next < span->end && *span->next < 0x80, 1))
        return fl_take_bytes(span, *span->next++, bytes);
    uint64_t size;
    return fl_take_varint(span, &size) && fl_take_bytes(span, size, bytes);
}

bool fl_take_field(fl_span *span, fl_field *field);

/* The next field with this tag; others are unknown, and skipped. False at the end, or if `is_malformed`. */
bool fl_find_field(fl_span *message, uint32_t tag, fl_span *value, bool *is_malformed);

/* Returns the byte after it. */
uint8_t *fl_put_varint(uint8_t *out, uint64_t value);
