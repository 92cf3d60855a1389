/*
 * A row as bytes: first whatever the schema leaves unknown about each column's type, as varints, then the
 * tensors, those with the widest elements first, so that they are aligned with no padding between them.
 */
#pragma once

#include <sys/uio.h>

#include "base/hash.h"
#include "cache/layout.h"
#include "model/row.h"

/* Add this format's version and the schema, without which the bytes mean nothing. */
void fl_row_format_hash(const fl_schema *schema, fl_hash *hash);

/* A multiple of 8, or SIZE_MAX if the row does not fit the schema. */
size_t fl_row_encoded_size(const fl_schema *schema, const fl_row *row);

/* Where one column's data will lie, in a row that fits the schema. */
size_t fl_row_column_offset(const fl_schema *schema, const fl_row *row, int slot);

/* `bytes` has the size above, and is aligned to 8. The data of the column `left_out`, if any, is not copied.
 */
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

/* Point `columns` into `bytes`, which may go on past the row. False if they are not such a row. */
bool fl_row_decode(const fl_schema *schema, const unsigned char *bytes, size_t size, fl_tensor *columns);
