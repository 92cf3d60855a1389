/* The kernel sets, and the kernels that a wider set hands its unusual cases to. */
#pragma once

#include "ops/kernels/kernels.h"

/* For a loop that its callers specialise by passing constants. */
#define FL_TEMPLATE static inline __attribute__((always_inline))

extern const fl_kernel_set fl_kernels_c, fl_kernels_avx2, fl_kernels_avx512;
