/* Thrift's compact protocol. After a fault every call gives zeros, so a parser checks once, at its end. */
#pragma once

#include "formats/protobuf.h"

typedef enum fl_thrift_type {
    FL_THRIFT_TRUE = 1,
    FL_THRIFT_FALSE,
    FL_THRIFT_BYTE,
    FL_THRIFT_I16,
    FL_THRIFT_I32,
    FL_THRIFT_I64,
    FL_THRIFT_DOUBLE,
    FL_THRIFT_BINARY,
    FL_THRIFT_LIST,
    FL_THRIFT_SET,
    FL_THRIFT_MAP,
    FL_THRIFT_STRUCT,
    FL_THRIFT_UUID
} fl_thrift_type;

/* Start with { BYTES }. */
typedef struct fl_thrift {
    fl_span rest;
    bool is_bad;
    bool is_short; /* It is bad because the bytes ended. */
    int depth;
} fl_thrift;

typedef struct fl_thrift_field {
    int id;
    fl_thrift_type type;
    const uint8_t *start; /* Of its value. */
} fl_thrift_field;

/* Visit the fields of a struct. One whose value the body does not take is skipped. */
#define FL_THRIFT_FIELDS(field, thrift, type)                                                                \
    for (fl_thrift_field(field) = fl_thrift_struct(thrift, type); fl_thrift_next(thrift, &(field));)

fl_thrift_field fl_thrift_struct(fl_thrift *thrift, fl_thrift_type type);
bool fl_thrift_next(fl_thrift *thrift, fl_thrift_field *field);

/* Each takes a value that is stated to have `type`, and another type than its own is a fault. */
int64_t fl_thrift_integer(fl_thrift *thrift, fl_thrift_type type);
int64_t fl_thrift_count(fl_thrift *thrift, fl_thrift_type type, int64_t most); /* From 0 to `most`. */
fl_span fl_thrift_bytes(fl_thrift *thrift, fl_thrift_type type);

/* The number of elements, which follow. There are at least as many bytes left. */
int64_t fl_thrift_list(fl_thrift *thrift, fl_thrift_type type, fl_thrift_type *element);

static inline int64_t fl_unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ -(value & 1));
}
