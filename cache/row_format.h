/*
 * A row as bytes: first whatever the schema leaves unknown about each column's type, as varints, then the
 * tensors, those with the widest elements first, so that they are aligned with no padding between them.
 */
#pragma once

#include "core/hash.h"
#include "core/row.h"

/* Add this format's version and the schema, without which the bytes mean nothing. */
void fl_row_format_hash(const fl_schema *schema, fl_hash *hash);

/* A multiple of 8, or SIZE_MAX if the row does not fit the schema. */
size_t fl_row_encoded_size(const fl_schema *schema, const fl_row *row);

/* Where one column's data will lie, in a row that fits the schema. */
size_t fl_row_column_offset(const fl_schema *schema, const fl_row *row, int slot);

/* `bytes` has the size above, and is aligned to 8. */
void fl_row_encode(const fl_schema *schema, const fl_row *row, unsigned char *bytes, size_t size);

/* Point `columns` into `bytes`, which may go on past the row. False if they are not such a row. */
bool fl_row_decode(const fl_schema *schema, const unsigned char *bytes, size_t size, fl_tensor *columns);
