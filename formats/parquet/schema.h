/* A Parquet file's schema, as its leaves. Each has a chunk in every row group. */
#pragma once

#include "base/arena.h"
#include "formats/leaf.h"
#include "formats/parquet/thrift.h"

#define FL_PARQUET_MOST_LEAVES 65536
#define FL_PARQUET_DEEPEST 62 /* So that a set of definition levels fits in 64 bits. */
#define FL_PARQUET_LONGEST_NAME 1024

typedef enum fl_parquet_type {
    FL_PARQUET_BOOLEAN,
    FL_PARQUET_INT32,
    FL_PARQUET_INT64,
    FL_PARQUET_INT96,
    FL_PARQUET_FLOAT,
    FL_PARQUET_DOUBLE,
    FL_PARQUET_BYTES,
    FL_PARQUET_FIXED_BYTES
} fl_parquet_type;

/*
 * What definition levels mean. An item of depth 0 is a row, and one of depth d + 1 is an element of an item
 * of depth d. Those of the leaf's own depth are its values.
 */
typedef struct fl_parquet_levels {
    uint8_t exists[FL_MOST_LISTS + 1];  /* From this level on, there is an item of that depth, */
    uint8_t present[FL_MOST_LISTS + 1]; /* and from this one it is not null. */
    uint8_t parent;                     /* From this one, the struct around the leaf is not null. */
} fl_parquet_levels;

typedef struct fl_parquet_leaf {
    fl_leaf leaf;
    fl_parquet_type type;
    fl_parquet_levels levels;
} fl_parquet_leaf;

static inline int fl_parquet_top_level(const fl_parquet_leaf *leaf)
{
    return leaf->levels.present[leaf->leaf.depth];
}

typedef struct fl_parquet_schema {
    int count;
    fl_parquet_leaf *leaves;
} fl_parquet_schema;

/* Take the footer's list of elements. If they are malformed, it is `thrift` that says so. */
FL_NODISCARD fl_status fl_parquet_schema_take(fl_thrift *thrift, fl_thrift_type type, fl_arena *arena,
                                              fl_parquet_schema *schema, fl_error *err);
