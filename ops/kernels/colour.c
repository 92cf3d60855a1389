/* Each loop is written once, free of branches and divisions, and compiled for every instruction set. */
#include "ops/kernels/colour.h"

#include "ops/kernels/variants.h"

/* BT.601 luma, with Pillow's weights. */
FL_TEMPLATE int grey_of(const uint8_t *rgb)
{
    return (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16;
}

FL_TEMPLATE void grey(uint8_t *restrict out, const uint8_t *restrict in, size_t count, size_t channels)
{
    if (channels == 1) {
        for (size_t i = 0; i < count; i++)
            out[i] = (uint8_t)grey_of(in + 3 * i);
    } else {
        for (size_t i = 0; i < 3 * count; i += 3)
            out[i] = out[i + 1] = out[i + 2] = (uint8_t)grey_of(in + i);
    }
}

FL_TEMPLATE uint32_t sum_grey(const uint8_t *in, size_t count)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (uint32_t)grey_of(in + 3 * i);
    return sum;
}

FL_TEMPLATE void saturate(uint8_t *restrict out, const uint8_t *restrict in, size_t count, float factor)
{
    for (size_t i = 0; i < count; i++) {
        int base = grey_of(in + 3 * i);
        for (size_t channel = 0; channel < 3; channel++)
            out[3 * i + channel] = fl_blend_levels(base, in[3 * i + channel], factor);
    }
}

/* These keep every step in 16 bits, which doubles the pixels in a vector. */
FL_TEMPLATE int16_t least(int16_t a, int16_t b)
{
    return FL_MIN(a, b);
}

FL_TEMPLATE int16_t most(int16_t a, int16_t b)
{
    return FL_MAX(a, b);
}

FL_TEMPLATE int16_t wrap(int16_t angle, int16_t circle)
{
    return (int16_t)FL_MIN((uint16_t)angle, (uint16_t)(angle - circle));
}

/*
 * Turning the hue keeps a pixel's largest and smallest channel. Measured in units that make the circle six
 * times their difference, the hue is a whole number, and each channel is a trapezoid of it with slope 1.
 */
FL_TEMPLATE void turn_hue(uint8_t *restrict out, const uint8_t *restrict in, size_t count, uint16_t turn)
{
    for (size_t i = 0; i < count; i++) {
        int16_t red = in[3 * i], green = in[3 * i + 1], blue = in[3 * i + 2];
        int16_t top = most(red, most(green, blue)), chroma = top - least(red, least(green, blue));
        int16_t circle = 6 * chroma;
        int16_t near_red = circle + green - blue, near_green = 2 * chroma + blue - red,
                near_blue = 4 * chroma + red - green;
        int16_t hue = top == green ? near_green : near_blue;
        hue = wrap(top == red ? near_red : hue, circle);
        uint16_t half_steps = (uint16_t)((uint32_t)(uint16_t)(2 * circle) * turn >> 16);
        hue = wrap(hue + ((uint16_t)(half_steps + 1) >> 1), circle);
        for (int channel = 0; channel < 3; channel++) {
            int16_t angle = wrap(hue + (5 - 2 * channel) * chroma, circle);
            out[3 * i + channel] = (uint8_t)(top - most(least(least(angle, 4 * chroma - angle), chroma), 0));
        }
    }
}

/* A blend with Pillow's SMOOTH: the mean of 3 x 3 pixels, with the middle one counted five times. */
FL_TEMPLATE void sharpen(uint8_t *restrict out, const uint8_t *restrict in, size_t count, size_t step,
                         size_t stride, float factor)
{
    const uint8_t *above = in - stride - step, *level = in - step, *below = in + stride - step;
    for (size_t i = 0; i < count; i++) {
        uint16_t sum = 4 * in[i] + 6;
        for (size_t x = 0; x < 3; x++)
            sum += above[i + x * step] + level[i + x * step] + below[i + x * step];
        out[i] = fl_blend_levels((uint16_t)(sum / 13), in[i], factor);
    }
}

/* With plain floats, GCC keeps a block's sums in memory. */
typedef float __attribute__((vector_size(32), aligned(4), may_alias)) eight_floats;

FL_TEMPLATE void fold(float *restrict out, const float *const *middle, size_t count, const float *weights,
                      int radius)
{
    enum {
        VECTORS = FL_FOLD_BLOCK * sizeof(float) / sizeof(eight_floats)
    };
    for (size_t start = 0; start < count; start += FL_FOLD_BLOCK) {
        eight_floats sums[VECTORS], *results = (void *)(out + start);
        const eight_floats *own = (const void *)(middle[0] + start);
        for (size_t i = 0; i < VECTORS; i++)
            sums[i] = weights[0] * own[i];
        for (int tap = 1; tap <= radius; tap++) {
            const eight_floats *before = (const void *)(middle[-tap] + start),
                               *after = (const void *)(middle[tap] + start);
            for (size_t i = 0; i < VECTORS; i++)
                sums[i] += weights[tap] * (before[i] + after[i]);
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < VECTORS; i++)
            results[i] = sums[i];
    }
}

FL_TEMPLATE void widen(float *restrict out, const uint8_t *restrict in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = in[i];
}

FL_TEMPLATE void narrow(uint8_t *restrict out, const float *restrict in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (uint8_t)(int)(in[i] + 0.5f); /* NOLINT(bugprone-incorrect-roundings): never negative. */
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `target` is an attribute. */
#define DEFINE_SET(set, target, simd)                                                                        \
    target static void set##_grey(uint8_t *out, const uint8_t *in, size_t count, size_t channels)            \
    {                                                                                                        \
        grey(out, in, count, channels);                                                                      \
    }                                                                                                        \
    target static uint32_t set##_sum_grey(const uint8_t *in, size_t count)                                   \
    {                                                                                                        \
        return sum_grey(in, count);                                                                          \
    }                                                                                                        \
    target static void set##_saturate(uint8_t *out, const uint8_t *in, size_t count, float factor)           \
    {                                                                                                        \
        saturate(out, in, count, factor);                                                                    \
    }                                                                                                        \
    target static void set##_turn_hue(uint8_t *out, const uint8_t *in, size_t count, uint16_t turn)          \
    {                                                                                                        \
        turn_hue(out, in, count, turn);                                                                      \
    }                                                                                                        \
    target static void set##_sharpen(uint8_t *out, const uint8_t *in, size_t count, size_t step,             \
                                     size_t stride, float factor)                                            \
    {                                                                                                        \
        sharpen(out, in, count, step, stride, factor);                                                       \
    }                                                                                                        \
    target static void set##_fold(float *out, const float *const *middle, size_t count,                      \
                                  const float *weights, int radius)                                          \
    {                                                                                                        \
        fold(out, middle, count, weights, radius);                                                           \
    }                                                                                                        \
    target static void set##_widen(float *out, const uint8_t *in, size_t count)                              \
    {                                                                                                        \
        widen(out, in, count);                                                                               \
    }                                                                                                        \
    target static void set##_narrow(uint8_t *out, const float *in, size_t count)                             \
    {                                                                                                        \
        narrow(out, in, count);                                                                              \
    }                                                                                                        \
    static const fl_colour_kernels set = { #set,           simd,           set##_grey,    set##_sum_grey,    \
                                           set##_saturate, set##_turn_hue, set##_sharpen, set##_fold,        \
                                           set##_widen,    set##_narrow };
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_SET(plain, , FL_SIMD_NONE)
#ifdef __x86_64__
DEFINE_SET(avx2, FL_AVX2, FL_SIMD_AVX2)
DEFINE_SET(avx512, FL_AVX512, FL_SIMD_AVX512)
#endif

const fl_colour_kernels *const fl_colour_kernel_sets[] = {
    &plain,
#ifdef __x86_64__
    &avx2,
    &avx512,
#endif
    NULL,
};

const fl_colour_kernels *fl_colour_kernels_chosen(void)
{
    /* There is a set for each level that a CPU of this kind can have. */
    return fl_colour_kernel_sets[fl_simd_chosen()];
}
