/* What the kernel sets share, such as the AVX2 kernels that AVX-512 hands its unusual cases to. */
#pragma once

#include <string.h>

#include "base/numbers.h"
#include "ops/kernels/kernels.h"

/* For a loop that its callers specialise by passing constants. */
#define FL_TEMPLATE static inline __attribute__((always_inline))

void fl_look_up_avx2(void *out, const uint8_t *in, size_t count, const fl_lookup *lookup, bool stream);
void fl_split_avx2(void *planes, const void *interleaved, const fl_pixels *pixels);
void fl_interleave_avx2(void *interleaved, const void *planes, const fl_pixels *pixels);
void fl_mirror_avx2(void *out, const void *in, size_t count, size_t pixel_size);

#define FL_AVX2 __attribute__((target("avx2")))
#define FL_AVX512 __attribute__((target("avx2,bmi2,avx512f,avx512bw,avx512vl,avx512vbmi,avx512vnni")))

/* Both weights, as one lane of a vector. */
static inline int32_t fl_weight_pair(const int16_t pair[2])
{
    int32_t both;
    memcpy(&both, pair, sizeof both);
    return both;
}

/* Streaming part of a cache line is far slower than storing it. */
static inline bool fl_fills_cache_lines(const void *start, size_t size)
{
    return ((uintptr_t)start | size) % FL_ALIGNMENT == 0;
}
