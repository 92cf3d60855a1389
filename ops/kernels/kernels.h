/* The inner loops of the image ops. Plain C defines each; SIMD versions give the same bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cpu.h"

enum {
    FL_WEIGHT_BITS = 14,    /* A weight of 1 is 1 << FL_WEIGHT_BITS. */
    FL_LOW_WEIGHT_BITS = 8, /* Further bits, in weights that have them. */
    FL_TAPS_GROUP = 16,     /* Outputs whose samples one vector permutation picks. */
    FL_TAPS_PADDING = 32,   /* Resampling works on whole multiples of this many outputs. */
    FL_ROW_SLACK = 128,     /* How far past its last tap `across` may read. */
    FL_TABLE_LENGTH = 256
};

/*
 * A filter in fixed point. An output is the sum of its taps times their weights, shifted right with
 * rounding. Taps come in pairs because that is how the CPU multiplies them.
 */
typedef struct fl_weights {
    int pairs, shift;
    size_t outputs;           /* Padded. */
    const int16_t (*high)[2]; /* [pair * outputs + output] */
    const int16_t (*low)[2];  /* Likewise, or NULL. With these, results are clamped to 0..255. */
} fl_weights;

/* Where in a row of interleaved bytes each output's taps start. Its taps are `channels` bytes apart. */
typedef struct fl_taps {
    fl_weights weights;
    int channels;
    const int32_t *offsets;
    /* By group: its least offset, and from there each output's first two taps, in 16 bits each. */
    const int32_t *group_offsets;
    const uint32_t *picks;
    int group_span; /* The most bytes that one pair of taps covers in any group. */
} fl_taps;

/* What each byte value becomes, in one channel. */
typedef struct fl_lookup {
    size_t item_size;
    const void *values;
    const uint8_t *byte_planes; /* [byte of the item][value] */
} fl_lookup;

/* `count` pixels of `channels` items. Planes are `plane_stride` bytes apart. */
typedef struct fl_pixels {
    size_t count, channels, item_size, plane_stride;
} fl_pixels;

typedef struct fl_kernel_set {
    const char *name;
    fl_simd needs;
    /* Resample a row into one plane for each channel, of weights.outputs values each. */
    void (*across)(int16_t *planes, const uint8_t *row, const fl_taps *taps);
    /* Blend 2 * pairs rows into row number `output`. `count` is a multiple of FL_TAPS_PADDING. */
    void (*down)(uint8_t *out, const int16_t *const *rows, size_t count, const fl_weights *weights,
                 size_t output);
    /* With `stream`, the stores may bypass the CPU's caches; call fl_finish_streaming() after the last. */
    void (*look_up)(void *out, const uint8_t *in, size_t count, const fl_lookup *lookup, bool stream);
    void (*split)(void *planes, const void *interleaved, const fl_pixels *pixels);
    void (*interleave)(void *interleaved, const void *planes, const fl_pixels *pixels);
    void (*mirror)(void *out, const void *in, size_t count, size_t pixel_size);
} fl_kernel_set;

extern const fl_kernel_set fl_kernels_c, fl_kernels_avx2, fl_kernels_avx512;

/* The reference comes first, and NULL last. */
extern const fl_kernel_set *const fl_kernel_sets[];

/* The best set that this CPU and FEEDLINE_SIMD allow. */
const fl_kernel_set *fl_kernels(void);

/* Order streamed stores before whatever tells another thread that they are done. */
void fl_finish_streaming(void);
