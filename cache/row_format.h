/*
 * A row as bytes: first whatever the schema leaves unknown about each column's type, as varints, then the
 * tensors, those with the widest elements first, so that they are aligned with no padding between them.
 *
 * That is version 1. A row that is largely the padding of text has version 2 instead, which stores each
 * string as a varint length and its bytes. After the types come the number 2 and the size of each text
 * column. A reader tells it by its being too short for version 1, so one cache may hold both, and a release
 * that knows only version 1 computes such a row again.
 */
#pragma once

#include <sys/uio.h>

#include "base/hash.h"
#include "cache/layout.h"
#include "model/row.h"

/* Add this format's version and the schema, without which the bytes mean nothing. */
void fl_row_format_hash(const fl_schema *schema, fl_hash *hash);

/* The row to encode: `row`, or a copy in `scratch` whose text has no padding. NULL when memory runs out. */
const fl_row *fl_row_without_padding(const fl_row *row, fl_arena *scratch);

/* A multiple of 8, or SIZE_MAX if the row does not fit the schema. */
size_t fl_row_encoded_size(const fl_schema *schema, const fl_row *row);

/* Where one column's data will lie, in a row that fits the schema. */
size_t fl_row_column_offset(const fl_schema *schema, const fl_row *row, int slot);

/* `bytes` has the size above, and is aligned to 8. The data of column `left_out` is not copied. */
void fl_row_encode(const fl_schema *schema, const fl_row *row, int left_out, unsigned char *bytes,
                   size_t size);

#define FL_RECORD_PARTS 3

/* A record whose largest column stays where the row has it, so that moving it takes one copy and not two. */
typedef struct fl_split_record {
    fl_spill_record *record; /* That column's place in it is a hole that nothing touches. */
    int largest;
    struct iovec parts[FL_RECORD_PARTS]; /* What comes before the column, the column, and the rest. */
} fl_split_record;

/* Lay one out in `scratch` for a row of this encoded size. False if there is no room. */
bool fl_record_split(const fl_schema *schema, const fl_row *row, size_t size, fl_arena *scratch,
                     fl_split_record *out);

/*
 * Point `columns` into `bytes`, which may go on past the row by a part in 2048. Text of version 2 is padded
 * again in `scratch`, without which only version 1 is read. False if they are no such row, or memory runs
 * out.
 */
bool fl_row_decode(const fl_schema *schema, const unsigned char *bytes, size_t size, fl_arena *scratch,
                   fl_tensor *columns);
