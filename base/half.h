/* Arrays of float32 to and from float16 and bfloat16, rounding to nearest even. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cpu.h"

void fl_halves_from_floats(uint16_t *out, bool is_bfloat, const float *in, size_t count, fl_simd simd);
void fl_floats_from_halves(float *out, const uint16_t *in, bool is_bfloat, size_t count);
