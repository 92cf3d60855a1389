/*
 * A parcel is the rows that a helper has computed, as bytes: a mark with the version, and then a record for
 * each ticket. Both ends have one build of the library, so numbers lie as they do in memory.
 */
#pragma once

#include "model/context.h"
#include "writers/buffer.h"

/* Its notes follow it, and then its columns. Each of those starts at a multiple of 8 bytes. */
typedef struct fl_record {
    int64_t ticket;
    fl_place place;
    int64_t reader, index; /* Where the row began: the reader's number in the plan, or -1. */
    fl_place key;
    int64_t samples, counters[FL_COUNTERS];
    int32_t status;   /* After a failure it has no columns, and one more note. */
    int32_t bad_rows; /* Those that `on_error` dealt with on the way. Each has a note. */
} fl_record;

/* These three return false when memory runs out. */
bool fl_parcel_begin(fl_buffer *parcel);
bool fl_parcel_add_note(fl_buffer *parcel, const fl_error *note);
bool fl_parcel_add_column(fl_buffer *parcel, const fl_tensor *column);

/* What is left of a parcel. */
typedef struct fl_unpacker {
    const uint8_t *next, *end;
} fl_unpacker;

/* These four return false if the bytes are something else. */
bool fl_parcel_open(fl_unpacker *unpacker, const void *bytes, size_t size);
bool fl_parcel_take_record(fl_unpacker *unpacker, fl_record *out);
bool fl_parcel_take_note(fl_unpacker *unpacker, fl_error *out);

/* It must be one that the `expected` type allows. Its data stays in the parcel, perhaps unaligned. */
bool fl_parcel_take_column(fl_unpacker *unpacker, const fl_type *expected, fl_tensor *out);
