/* Counter-based random numbers: a value depends only on its key and on how many were drawn before it. */
#pragma once

#include <stdint.h>

typedef struct fl_random {
    uint64_t counter;
} fl_random;

#define FL_GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* SplitMix64's finalizer. */
static inline uint64_t fl_mix(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
    return x ^ x >> 31;
}

/* Derive a key from a key and one more value. */
static inline uint64_t fl_key(uint64_t key, uint64_t value)
{
    return fl_mix(fl_mix(key + FL_GOLDEN_RATIO) ^ value);
}

static inline uint64_t fl_random_bits(fl_random *random)
{
    return fl_mix(random->counter += FL_GOLDEN_RATIO);
}

/* In [0, 1). */
static inline double fl_random_unit(fl_random *random)
{
    return (double)(fl_random_bits(random) >> 11) * 0x1p-53;
}

static inline double fl_random_between(fl_random *random, double low, double high)
{
    return low + (high - low) * fl_random_unit(random);
}

/* In [0, count). */
static inline int64_t fl_random_below(fl_random *random, int64_t count)
{
    return (int64_t)(__extension__((unsigned __int128)fl_random_bits(random) * (uint64_t)count) >> 64);
}

static inline int64_t fl_random_inclusive(fl_random *random, int64_t low, int64_t high)
{
    return low + fl_random_below(random, high - low + 1);
}

/* Where `index` goes under the permutation of [0, count) that `key` picks. It needs no table. */
int64_t fl_permute(uint64_t key, int64_t count, int64_t index);

/* The same, but each run of `window` indices is permuted by itself. `count` may be FL_ENDLESS. */
int64_t fl_permute_in_windows(uint64_t key, int64_t window, int64_t count, int64_t index);
