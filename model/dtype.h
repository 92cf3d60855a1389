/* Element types, and conversion between them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Stored caches hold these numbers, so add new ones at the end. */
typedef enum fl_dtype {
    FL_ANY_DTYPE = -1, /* Only in a schema: not known before the data is read. */
    FL_BOOL,
    FL_I8,
    FL_I16,
    FL_I32,
    FL_I64,
    FL_U8,
    FL_U16,
    FL_U32,
    FL_U64,
    FL_F16,
    FL_F32,
    FL_F64,
    FL_BF16,
    FL_STRING, /* As NumPy's "S": every element is padded with zeros to the tensor's item_size. */
    FL_OPAQUE, /* Padded likewise. Only a program's function makes it, and only the program can read it. */
    FL_DTYPE_COUNT
} fl_dtype;

/* In the order of the enum and ending with NULL, so it serves as a parameter's choices. It lacks FL_OPAQUE.
 */
extern const char *const fl_dtype_names[];

const char *fl_dtype_name(fl_dtype dtype);

/* Bytes per element; 0 if they are padded, and for FL_ANY_DTYPE. */
static inline size_t fl_dtype_size(fl_dtype dtype)
{
    static const unsigned char sizes[FL_DTYPE_COUNT] = { 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 2, 0, 0 };
    return dtype == FL_ANY_DTYPE ? 0 : sizes[dtype];
}

static inline bool fl_dtype_is_padded(fl_dtype dtype)
{
    return dtype >= FL_STRING;
}

static inline bool fl_dtype_is_float(fl_dtype dtype)
{
    return dtype >= FL_F16 && dtype <= FL_BF16;
}

static inline bool fl_dtype_is_integer(fl_dtype dtype)
{
    return dtype >= FL_I8 && dtype <= FL_U64;
}

/*
 * Convert `count` numbers; neither type is padded. Integers wrap, as in NumPy. Floats round to
 * nearest even. Floats become integers by truncation, with NaN as 0 and values beyond 64 bits
 * saturating before they wrap, so that every CPU gives the same bytes.
 */
void fl_cast(void *out, fl_dtype out_type, const void *in, fl_dtype in_type, size_t count);

/* Whether it can be filled with `value`. Floats may round it, and text is filled only with zeros. */
bool fl_dtype_holds(fl_dtype dtype, double value);
