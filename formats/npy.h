/* NumPy's .npy format. Version 1.0 is written, and versions 1 to 3 are read. */
#pragma once

#include "base/arena.h"
#include "model/tensor.h"

#define FL_NPY_HEADER_CAPACITY 320

/* Write the header, and return its size. NumPy has no bfloat16, so that is stored as uint16. */
size_t fl_npy_header(const fl_type *type, char header[FL_NPY_HEADER_CAPACITY]);

/* Without pickle, NumPy reads 10,000 characters. Only a structured array's header comes near. */
#define FL_NPY_LONGEST_HEADER 40960

/* The values of a file, or of one field of a structured array. */
typedef struct fl_npy_array {
    const char *name; /* "" or the field's, as "pose.x". */
    /* What they become. A complex number has one more dimension, of 2, and so have raw bytes, of their size.
     */
    fl_type type;
    uint64_t offset; /* Of the first, from the file's start. */
    uint64_t strides[FL_MAX_RANK];
    size_t stored_size; /* Of one. */
    char kind;          /* NumPy's letter. */
    bool is_big_endian; /* Never set for single bytes. */
} fl_npy_array;

typedef struct fl_npy_contents {
    fl_npy_array *arrays;
    int count;
    bool is_scalar;        /* It is set even if the type is then refused. */
    bool is_fortran;       /* Only if that makes a difference. */
    uint64_t offset, size; /* Of the data. The size is UINT64_MAX if it overflows. */
} fl_npy_contents;

/* `start` is the file's first `size` bytes. FL_ERR_DATA if it is damaged, or needs pickle. */
FL_NODISCARD fl_status fl_npy_describe(const char *start, size_t size, fl_arena *arena, fl_npy_contents *out,
                                       fl_error *err);

/* For a reader that takes the values where they lie. */
typedef struct fl_npy_layout {
    fl_type type;
    size_t offset;      /* Of the data. */
    bool is_big_endian; /* Never set for bytes or strings. */
} fl_npy_layout;

/* As fl_npy_describe(), but it also refuses whatever needs more than its bytes swapped. */
FL_NODISCARD fl_status fl_npy_parse(const char *start, size_t size, fl_npy_layout *layout, fl_error *err);

/* ---- npy_values.c ---- */

/* Its first item. The next is `array->strides[0]` further on. */
fl_npy_array fl_npy_first_item(const fl_npy_array *array);

/* The bytes from its first value's start to its last one's end. */
uint64_t fl_npy_extent(const fl_npy_array *array);

/* Whether those bytes are its type's already. */
bool fl_npy_is_native(const fl_npy_array *array);

/* `stored` is where its first value lies. */
void fl_npy_convert(const fl_npy_array *array, const void *stored, void *out);
