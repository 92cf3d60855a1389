/* float16 and bfloat16, which differ only in how many of their bits are the fraction. Rounds to even. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/cpu.h"
#include "base/numbers.h"

enum {
    FL_FLOAT16_FRACTION_BITS = 10,
    FL_BFLOAT16_FRACTION_BITS = 7
};

static inline double fl_from_half(uint16_t half, int fraction_bits)
{
    int bias = (1 << (14 - fraction_bits)) - 1;
    int exponent = (half & 0x7fff) >> fraction_bits, fraction = half & ((1 << fraction_bits) - 1);
    double magnitude;
    if (exponent == 2 * bias + 1)
        magnitude = fraction ? NAN : INFINITY;
    else
        magnitude = ldexp(exponent ? fraction + (1 << fraction_bits) : fraction,
                          FL_MAX(exponent, 1) - bias - fraction_bits);
    return half & 0x8000 ? -magnitude : magnitude;
}

static inline uint16_t fl_to_half(double value, int fraction_bits)
{
    int bias = (1 << (14 - fraction_bits)) - 1;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t sign = bits >> 48 & 0x8000, infinity = (uint64_t)(2 * bias + 1) << fraction_bits;
    if (isnan(value))
        return (uint16_t)(sign | infinity | 1U << (fraction_bits - 1));
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + bias;
    int dropped = FL_MIN(52 - fraction_bits + FL_MAX(1 - exponent, 0), 63);
    uint64_t significand = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
    uint64_t rounded = (significand + (1ULL << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
    /* The leading one, and any carry from rounding, add themselves to the exponent. */
    uint64_t magnitude = ((uint64_t)FL_MAX(exponent - 1, 0) << fraction_bits) + rounded;
    return (uint16_t)(sign | FL_MIN(magnitude, infinity));
}

/* The same for arrays of float32, and faster. */
void fl_halves_from_floats(uint16_t *out, bool is_bfloat, const float *in, size_t count, fl_simd simd);
void fl_floats_from_halves(float *out, const uint16_t *in, bool is_bfloat, size_t count);
