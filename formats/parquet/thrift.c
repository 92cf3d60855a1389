#include "formats/parquet/thrift.h"

enum {
    DEEPEST = 32,
    LONG_LIST = 15
};

/* Always 0. */
static int fail(fl_thrift *thrift, bool is_short)
{
    thrift->is_short |= is_short && !thrift->is_bad;
    thrift->is_bad = true;
    thrift->rest.next = thrift->rest.end;
    return 0;
}

static int take_byte(fl_thrift *thrift)
{
    return thrift->rest.next < thrift->rest.end ? *thrift->rest.next++ : fail(thrift, true);
}

static uint64_t take_varint(fl_thrift *thrift)
{
    uint64_t value;
    return fl_take_varint(&thrift->rest, &value) ? value
                                                 : (uint64_t)fail(thrift, fl_span_size(thrift->rest) == 0);
}

static fl_span take_bytes(fl_thrift *thrift, uint64_t size)
{
    fl_span bytes = { thrift->rest.end, thrift->rest.end };
    if (!fl_take_bytes(&thrift->rest, size, &bytes))
        fail(thrift, true);
    return bytes;
}

static int64_t checked_size(fl_thrift *thrift, uint64_t size)
{
    return size <= fl_span_size(thrift->rest) ? (int64_t)size : fail(thrift, true);
}

int64_t fl_thrift_integer(fl_thrift *thrift, fl_thrift_type type)
{
    if (type == FL_THRIFT_BYTE)
        return (int8_t)take_byte(thrift);
    return type >= FL_THRIFT_I16 && type <= FL_THRIFT_I64 ? fl_unzigzag(take_varint(thrift))
                                                          : fail(thrift, false);
}

int64_t fl_thrift_count(fl_thrift *thrift, fl_thrift_type type, int64_t most)
{
    int64_t count = fl_thrift_integer(thrift, type);
    return count >= 0 && count <= most ? count : fail(thrift, false);
}

fl_span fl_thrift_bytes(fl_thrift *thrift, fl_thrift_type type)
{
    return take_bytes(thrift, type == FL_THRIFT_BINARY ? take_varint(thrift) : (uint64_t)fail(thrift, false));
}

int64_t fl_thrift_list(fl_thrift *thrift, fl_thrift_type type, fl_thrift_type *element)
{
    int start = type == FL_THRIFT_LIST || type == FL_THRIFT_SET ? take_byte(thrift) : fail(thrift, false);
    *element = start & 15;
    return checked_size(thrift, start >> 4 == LONG_LIST ? take_varint(thrift) : (uint64_t)start >> 4);
}

static void skip(fl_thrift *thrift, fl_thrift_type type);

/* A field's boolean lies in its type, and an element's in a byte. */
static void skip_element(fl_thrift *thrift, fl_thrift_type type)
{
    skip(thrift, type == FL_THRIFT_TRUE || type == FL_THRIFT_FALSE ? FL_THRIFT_BYTE : type);
}

static void skip(fl_thrift *thrift, fl_thrift_type type)
{
    if (++thrift->depth > DEEPEST) {
        fail(thrift, false);
    } else if (type == FL_THRIFT_DOUBLE || type == FL_THRIFT_UUID) {
        take_bytes(thrift, type == FL_THRIFT_UUID ? 16 : sizeof(double));
    } else if (type == FL_THRIFT_BINARY) {
        fl_thrift_bytes(thrift, type);
    } else if (type == FL_THRIFT_LIST || type == FL_THRIFT_SET) {
        for (int64_t left = fl_thrift_list(thrift, type, &type); left > 0 && !thrift->is_bad; left--)
            skip_element(thrift, type);
    } else if (type == FL_THRIFT_MAP) {
        int64_t left = checked_size(thrift, take_varint(thrift));
        for (int types = left > 0 ? take_byte(thrift) : 0; left > 0 && !thrift->is_bad; left--) {
            skip_element(thrift, types >> 4);
            skip_element(thrift, types & 15);
        }
    } else if (type == FL_THRIFT_STRUCT) {
        FL_THRIFT_FIELDS (field, thrift, type)
            continue;
    } else if (type != FL_THRIFT_TRUE && type != FL_THRIFT_FALSE) {
        fl_thrift_integer(thrift, type);
    }
    thrift->depth--;
}

fl_thrift_field fl_thrift_struct(fl_thrift *thrift, fl_thrift_type type)
{
    if (type != FL_THRIFT_STRUCT)
        fail(thrift, false);
    return (fl_thrift_field){ 0 };
}

bool fl_thrift_next(fl_thrift *thrift, fl_thrift_field *field)
{
    if (field->start == thrift->rest.next)
        skip(thrift, field->type);
    int start = take_byte(thrift);
    if (start == 0)
        return false;
    field->id = (int16_t)(start >> 4 ? field->id + (start >> 4) : fl_unzigzag(take_varint(thrift)));
    field->type = start & 15;
    field->start = thrift->rest.next;
    return !thrift->is_bad;
}
