/* The two parts of a MindRecord row, and the values in them. */
#pragma once

#include "formats/mindrecord/header.h"
#include "formats/protobuf.h"

/* Bytes that are read, though not used, after a blob. */
#define FL_MIND_SLACK 8

/* One field of a row. */
typedef struct fl_mind_value {
    fl_span bytes; /* As it is stored; of a raw number, `number`. */
    union {
        int32_t i32;
        int64_t i64;
        float f32;
        double f64;
    } number;
} fl_mind_value;

/* Take the length off the front of a part. False unless the rest is that long. */
bool fl_mind_unwrap(fl_span *part);

/* Set those of `values`, one for each field, that a part without its length holds. A fault is FL_ERR_DATA. */
FL_NODISCARD fl_status fl_mind_split(const fl_mind_schema *schema, fl_mind_part part, fl_span bytes,
                                     fl_mind_value *values, fl_error *err);

static inline bool fl_mind_is_packable(const fl_mind_field *field)
{
    return field->part == FL_MIND_BLOB && (field->type.dtype == FL_I32 || field->type.dtype == FL_I64);
}

/* The type of a value's tensor. FL_ERR_DATA if it does not fit the field. */
FL_NODISCARD fl_status fl_mind_measure(const fl_mind_field *field, bool is_packed, fl_span bytes,
                                       fl_type *out, fl_error *err);

/* Fill a tensor of that type. */
FL_NODISCARD fl_status fl_mind_decode(const fl_mind_field *field, bool is_packed, fl_span bytes,
                                      fl_tensor *out, fl_error *err);

/* The room that fl_mind_encode() needs. `values` has each field's bytes as a tensor would, and they fit. */
size_t fl_mind_encoded_bound(const fl_mind_schema *schema, const fl_span *values);

/* Write the raw part and then the blob, each with its length. Gives the bytes that packing has saved. */
int64_t fl_mind_encode(const fl_mind_schema *schema, const fl_span *values, uint8_t *out,
                       fl_span parts[FL_MIND_PARTS]);
