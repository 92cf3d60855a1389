#include "formats/protobuf.h"

#define DEEPEST_GROUP 100

static bool take_field(fl_span *span, fl_field *field, int depth)
{
    uint64_t tag, ignored;
    if (!fl_take_varint(span, &tag) || tag >> 3 == 0 || tag > UINT32_MAX)
        return false;
    *field = (fl_field){ (uint32_t)tag, { span->next, span->next } };
    switch (tag & 7) {
    case FL_WIRE_VARINT:
        if (!fl_take_varint(span, &ignored))
            return false;
        field->value.end = span->next;
        return true;
    case FL_WIRE_FIXED64:
        return fl_take_bytes(span, 8, &field->value);
    case FL_WIRE_FIXED32:
        return fl_take_bytes(span, 4, &field->value);
    case FL_WIRE_BYTES:
        return fl_take_sized(span, &field->value);
    case FL_WIRE_GROUP:
        for (fl_field inner; depth < DEEPEST_GROUP && take_field(span, &inner, depth + 1);)
            if ((inner.tag & 7) == FL_WIRE_GROUP_END)
                return inner.tag >> 3 == tag >> 3;
        return false;
    case FL_WIRE_GROUP_END:
        return depth > 0;
    default:
        return false;
    }
}

bool fl_take_field(fl_span *span, fl_field *field)
{
    return take_field(span, field, 0);
}

bool fl_find_field(fl_span *message, uint32_t tag, fl_span *value, bool *is_malformed)
{
    while (message->next < message->end && !*is_malformed) {
        fl_field field;
        *is_malformed = !fl_take_field(message, &field);
        if (!*is_malformed && field.tag == tag) {
            *value = field.value;
            return true;
        }
    }
    return false;
}

uint8_t *fl_put_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}
