/* The definition of every kernel. */
#include <string.h>

#include "base/numbers.h"
#include "ops/kernels/variants.h"

static inline int32_t weight(const fl_weights *weights, int tap, size_t output)
{
    size_t at = (size_t)(tap / 2) * weights->outputs + output;
    int32_t high = weights->high[at][tap % 2];
    return weights->low ? high * (1 << FL_LOW_WEIGHT_BITS) + weights->low[at][tap % 2] : high;
}

static inline int32_t to_level(int32_t value)
{
    return FL_MIN(FL_MAX(value, 0), UINT8_MAX);
}

static void across(int16_t *planes, const uint8_t *row, const fl_taps *taps)
{
    const fl_weights weights = taps->weights;
    for (int channel = 0; channel < taps->channels; channel++) {
        for (size_t x = 0; x < weights.outputs; x++) {
            const uint8_t *sample = row + taps->offsets[x] + channel;
            int32_t sum = 1 << (weights.shift - 1);
            for (int pair = 0; pair < weights.pairs; pair++, sample += 2 * taps->channels)
                sum += sample[0] * weight(&weights, 2 * pair, x) +
                       sample[taps->channels] * weight(&weights, 2 * pair + 1, x);
            sum >>= weights.shift;
            *planes++ = (int16_t)(weights.low ? to_level(sum) : sum);
        }
    }
}

static void down(uint8_t *out, const int16_t *const *rows, size_t count, const fl_weights *weights,
                 size_t output)
{
    int shift = weights->shift;
    for (size_t start = 0; start < count; start += FL_TAPS_PADDING) {
        int32_t sums[FL_TAPS_PADDING] = { 0 };
        for (int tap = 0; tap < 2 * weights->pairs; tap++) {
            int32_t factor = weight(weights, tap, output);
            for (size_t i = 0; i < FL_TAPS_PADDING; i++)
                sums[i] += rows[tap][start + i] * factor;
        }
        for (size_t i = 0; i < FL_TAPS_PADDING; i++)
            out[start + i] = (uint8_t)to_level((sums[i] + (1 << (shift - 1))) >> shift);
    }
}

/* Call `loop` with its last argument, a size in bytes, as a constant where it is a common one. */
#define WITH_SIZE(size, loop, ...)                                                                           \
    ((size) == 1   ? loop(__VA_ARGS__, 1)                                                                    \
     : (size) == 2 ? loop(__VA_ARGS__, 2)                                                                    \
     : (size) == 3 ? loop(__VA_ARGS__, 3)                                                                    \
     : (size) == 4 ? loop(__VA_ARGS__, 4)                                                                    \
                   : loop(__VA_ARGS__, size))

FL_TEMPLATE void look_up_items(char *restrict out, const uint8_t *in, size_t count, const char *values,
                               size_t size)
{
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * size, values + in[i] * size, size);
}

static void look_up(void *out, const uint8_t *in, size_t count, const fl_lookup *lookup, bool stream)
{
    WITH_SIZE(lookup->item_size, look_up_items, out, in, count, lookup->values);
}

FL_TEMPLATE void copy_items(char *restrict out, ptrdiff_t out_step, const char *in, ptrdiff_t in_step,
                            size_t count, size_t size)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        memcpy(out + i * out_step, in + i * in_step, size);
}

static void copy_strided(char *out, ptrdiff_t out_step, const char *in, ptrdiff_t in_step, size_t count,
                         size_t size)
{
    WITH_SIZE(size, copy_items, out, out_step, in, in_step, count);
}

static void split(void *planes, const void *interleaved, const fl_pixels *pixels)
{
    size_t size = pixels->item_size;
    for (size_t channel = 0; channel < pixels->channels; channel++)
        copy_strided((char *)planes + channel * pixels->plane_stride, size,
                     (const char *)interleaved + channel * size, pixels->channels * size, pixels->count,
                     size);
}

static void interleave(void *interleaved, const void *planes, const fl_pixels *pixels)
{
    size_t size = pixels->item_size;
    for (size_t channel = 0; channel < pixels->channels; channel++)
        copy_strided((char *)interleaved + channel * size, pixels->channels * size,
                     (const char *)planes + channel * pixels->plane_stride, size, pixels->count, size);
}

static void mirror(void *out, const void *in, size_t count, size_t pixel_size)
{
    if (count > 0)
        copy_strided(out, pixel_size, (const char *)in + (count - 1) * pixel_size, -(ptrdiff_t)pixel_size,
                     count, pixel_size);
}

const fl_kernel_set fl_kernels_c = { "c", FL_SIMD_NONE, across, down, look_up, split, interleave, mirror };
