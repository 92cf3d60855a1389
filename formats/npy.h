/* NumPy's .npy format. Version 1.0 is written, and versions 1 to 3 are read. */
#pragma once

#include "base/error.h"
#include "model/tensor.h"

#define FL_NPY_HEADER_CAPACITY 320

/* Write the header, and return its size. NumPy has no bfloat16, so that is stored as uint16. */
size_t fl_npy_header(const fl_type *type, char header[FL_NPY_HEADER_CAPACITY]);

/* Only the header of a structured array, which is refused anyway, can be longer. */
#define FL_NPY_LONGEST_HEADER 16384

typedef struct fl_npy_layout {
    fl_type type;
    size_t offset;      /* Of the data. */
    bool is_big_endian; /* Never set for bytes or strings. */
} fl_npy_layout;

/* `start` is the file's first `size` bytes and a zero. FL_ERR_DATA if it is damaged or unsupported. */
FL_NODISCARD fl_status fl_npy_parse(const char *start, size_t size, fl_npy_layout *layout, fl_error *err);
