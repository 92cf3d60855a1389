/* Resampling for element types other than uint8, in double precision. */
#pragma once

#include "model/context.h"
#include "ops/view/filter.h"

/* `in` holds pixels, and `out` already has its type and memory. Integers are rounded and clamped. */
FL_NODISCARD fl_status fl_resample_wide(const fl_tensor *in, const fl_resampling *resampling, fl_tensor *out,
                                        fl_context *context);

/* Convert blended values to `dtype` in that same way. `values` is overwritten. */
void fl_store_rounded(void *out, fl_dtype dtype, double *values, size_t count);
