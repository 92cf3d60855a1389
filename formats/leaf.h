/* A table's columns are trees of structs and lists. A leaf is one end of such a tree, in any file format. */
#pragma once

#include <stdint.h>

#include "model/dtype.h"

/* The bytes of strings take one more level, and so does a batch. */
#define FL_MOST_LISTS 6

typedef enum fl_leaf_kind {
    FL_LEAF_FIXED, /* A number, a boolean, or bytes of one length. */
    FL_LEAF_TEXT,
    FL_LEAF_BYTES
} fl_leaf_kind;

typedef struct fl_leaf {
    const char *name; /* Those of its structs and its own, joined by dots. A list adds none. */
    /* Optional: why it cannot be read, as in "a decimal". Only the name holds then. */
    const char *obstacle;
    fl_leaf_kind kind;
    fl_dtype dtype;                 /* FL_U8 for text and bytes. */
    int64_t length;                 /* Of bytes that have one length; otherwise 0. */
    int depth;                      /* How many lists it lies in. */
    int64_t lengths[FL_MOST_LISTS]; /* Of those lists, outermost first; 0 where it varies. */
} fl_leaf;

/* The bytes in one value of a fixed leaf. */
static inline size_t fl_leaf_width(const fl_leaf *leaf)
{
    return leaf->length > 0 ? (size_t)leaf->length : fl_dtype_size(leaf->dtype);
}
