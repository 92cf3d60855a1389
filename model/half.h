/* fl_cast()'s fast paths between float32 and the two 16-bit floats. They give the bytes of its general one.
 */
#pragma once

#include <stdint.h>

#include "base/cpu.h"
#include "model/dtype.h"

void fl_halves_from_floats(uint16_t *out, fl_dtype dtype, const float *in, size_t count, fl_simd simd);
void fl_floats_from_halves(float *out, const uint16_t *in, fl_dtype dtype, size_t count);
