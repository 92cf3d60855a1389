/* NumPy's .npy format, version 1.0. */
#pragma once

#include "core/tensor.h"

#define FL_NPY_HEADER_CAPACITY 320

/* Write what comes before the data, and return its size. NumPy has no bfloat16, so that is stored as uint16.
 */
size_t fl_npy_header(const fl_type *type, char header[FL_NPY_HEADER_CAPACITY]);
