/*
 * How Parquet packs numbers. Each function takes exactly `count` of them off the front of `bytes`, which
 * FL_PARQUET_SLACK follows, and is false if they are malformed or too few.
 */
#pragma once

#include "formats/protobuf.h"

typedef enum fl_parquet_encoding {
    FL_PARQUET_PLAIN,
    FL_PARQUET_OLD_DICTIONARY = 2,
    FL_PARQUET_RUNS,
    FL_PARQUET_OLD_BITS,
    FL_PARQUET_DELTAS,
    FL_PARQUET_DELTA_LENGTHS,
    FL_PARQUET_DELTA_BYTES,
    FL_PARQUET_DICTIONARY,
    FL_PARQUET_SPLIT_BYTES
} fl_parquet_encoding;

typedef enum fl_parquet_page_type {
    FL_PARQUET_DATA_PAGE,
    FL_PARQUET_DICTIONARY_PAGE = 2,
    FL_PARQUET_DATA_PAGE_2
} fl_parquet_page_type;

/* Runs of levels or booleans, none above `most`, which is from 1 to 255. */
bool fl_take_small_runs(fl_span *bytes, int most, uint8_t *out, uint32_t count);

/* Whether they are all `most`, as far as that shows without unpacking them. */
bool fl_runs_are_full(fl_span bytes, int most, uint32_t count);

/* Dictionary numbers, with their width in front, all below `limit`. `out` has room for 7 more. */
bool fl_take_numbers(fl_span *bytes, uint32_t limit, uint32_t *out, uint32_t count);

/* DELTA_BINARY_PACKED, as integers of 4 or 8 bytes. */
bool fl_take_deltas(fl_span *bytes, size_t width, void *out, uint32_t count);

/* Plain booleans, to a byte each. */
bool fl_take_bits(fl_span *bytes, uint8_t *out, uint32_t count);

/* BYTE_STREAM_SPLIT, of values of `width` bytes. They must be all of `bytes`. */
bool fl_take_split(fl_span *bytes, size_t width, uint8_t *out, uint32_t count);

/* Copy the dictionary's values of these numbers. */
void fl_gather(const uint8_t *dictionary, size_t width, const uint32_t *numbers, uint8_t *out,
               uint32_t count);
