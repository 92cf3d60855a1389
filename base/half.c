/* No branches, so that the compiler vectorises them. Every NaN becomes the quiet NaN of its sign. */
#include "base/half.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    INFINITY_BITS = 0x7f800000,
    NAN_BITS = 0x7fc00000,
    MAGNITUDE_BITS = 0x7fffffff,
    REBIAS = (127 - 15) << 23,       /* From float16's exponent to float32's. */
    LEAST_NORMAL = (127 - 14) << 23, /* Of float16, as a float32. */
    TOO_LARGE = (127 + 16) << 23
};

static inline uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t pick(bool first, uint32_t a, uint32_t b)
{
    return (a & -(uint32_t)first) | (b & ~-(uint32_t)first);
}

static inline uint32_t shift_to_even(uint32_t bits, int dropped)
{
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

static inline uint16_t to_float16(uint32_t bits)
{
    int32_t magnitude = (int32_t)(bits & MAGNITUDE_BITS);
    /* Floats near 0.5 are as far apart as float16's subnormals, so the addition does the rounding. */
    uint32_t subnormal = bits_of(float_of((uint32_t)magnitude) + 0.5F) - bits_of(0.5F);
    uint32_t half =
        pick(magnitude < LEAST_NORMAL, subnormal, shift_to_even((uint32_t)magnitude - REBIAS, 13));
    half = pick(magnitude >= TOO_LARGE, pick(magnitude > INFINITY_BITS, 0x7e00, 0x7c00), half);
    return (uint16_t)(half | (bits >> 16 & 0x8000));
}

static inline uint32_t quieted(uint32_t bits)
{
    return pick((int32_t)(bits & MAGNITUDE_BITS) > INFINITY_BITS, (bits & 0x80000000) | NAN_BITS, bits);
}

static inline uint32_t from_float16(uint32_t half)
{
    int32_t magnitude = (int32_t)(half & 0x7fff);
    uint32_t normal = ((uint32_t)magnitude << 13) + pick(magnitude >= 0x7c00, 2 * REBIAS, REBIAS);
    return pick(magnitude < 0x400, bits_of((float)magnitude * 0x1p-24F), normal) | (half & 0x8000) << 16;
}

static inline __attribute__((always_inline)) void narrow(uint16_t *restrict out, bool is_bfloat,
                                                         const float *restrict in, size_t count)
{
    for (size_t i = 0; !is_bfloat && i < count; i++)
        out[i] = to_float16(bits_of(in[i]));
    for (size_t i = 0; is_bfloat && i < count; i++)
        out[i] = (uint16_t)shift_to_even(quieted(bits_of(in[i])), 16);
}

#ifdef __x86_64__
__attribute__((target("avx2,f16c"))) static void narrow_avx2(uint16_t *out, bool is_bfloat, const float *in,
                                                             size_t count)
{
    size_t done = 0;
    for (; !is_bfloat && done + 8 <= count; done += 8) {
        __m256 values = _mm256_loadu_ps(in + done);
        __m256 nans =
            _mm256_or_ps(_mm256_and_ps(values, _mm256_set1_ps(-0.0F)), _mm256_set1_ps(float_of(NAN_BITS)));
        values = _mm256_blendv_ps(values, nans, _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
        _mm_storeu_si128((__m128i *)(out + done), _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
    }
    if (done < count)
        narrow(out + done, is_bfloat, in + done, count - done);
}
#endif

void fl_halves_from_floats(uint16_t *out, bool is_bfloat, const float *in, size_t count, fl_simd simd)
{
#ifdef __x86_64__
    if (simd >= FL_SIMD_AVX2) {
        narrow_avx2(out, is_bfloat, in, count);
        return;
    }
#endif
    narrow(out, is_bfloat, in, count);
}

void fl_floats_from_halves(float *out, const uint16_t *in, bool is_bfloat, size_t count)
{
    for (size_t i = 0; !is_bfloat && i < count; i++)
        out[i] = float_of(quieted(from_float16(in[i])));
    for (size_t i = 0; is_bfloat && i < count; i++)
        out[i] = float_of(quieted((uint32_t)in[i] << 16));
}
