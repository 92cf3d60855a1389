/* The inner loops of the colour ops. Pixels are interleaved, and no output overlaps an input. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/cpu.h"

enum {
    FL_FOLD_BLOCK = 64,    /* `fold` works on whole multiples of this many values. */
    FL_MOST_SUMMED = 65536 /* Pixels in one call of `sum_grey`. */
};

/* Keeps every blend within 32-bit integers. */
#define FL_MAX_BLEND_FACTOR 1e6

typedef struct fl_colour_kernels {
    const char *name;
    fl_simd needs;
    /* These four take `count` RGB pixels. `grey` gives pixels of 1 or 3 channels. */
    void (*grey)(uint8_t *out, const uint8_t *in, size_t count, size_t channels);
    uint32_t (*sum_grey)(const uint8_t *in, size_t count);
    void (*saturate)(uint8_t *out, const uint8_t *in, size_t count, float factor);
    void (*turn_hue)(uint8_t *out, const uint8_t *in, size_t count,
                     uint16_t turn); /* 65536 is a full turn. */
    /* Each value has neighbours `step` bytes to its sides, and `stride` bytes above and below. */
    void (*sharpen)(uint8_t *out, const uint8_t *in, size_t count, size_t step, size_t stride, float factor);
    /* A symmetric filter over the rows middle[-radius] to middle[radius]. weights[0] is the middle one's. */
    void (*fold)(float *out, const float *const *middle, size_t count, const float *weights, int radius);
    void (*widen)(float *out, const uint8_t *in, size_t count);
    void (*narrow)(uint8_t *out, const float *in, size_t count); /* Rounds values from 0 to 255. */
} fl_colour_kernels;

/* The reference comes first, and NULL last. */
extern const fl_colour_kernels *const fl_colour_kernel_sets[];

/* The best set that this CPU and FEEDLINE_SIMD allow. */
const fl_colour_kernels *fl_colour_kernels_chosen(void);

/* `base` at a factor of 0 and `value` at 1. It truncates in single precision, as Pillow's blend does. */
static inline uint8_t fl_blend_levels(int base, int value, float factor)
{
    int blend = (int)((float)base + factor * (float)(value - base));
    blend = blend < 0 ? 0 : blend;
    return (uint8_t)(blend > UINT8_MAX ? UINT8_MAX : blend);
}
