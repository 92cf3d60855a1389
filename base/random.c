#include "base/random.h"

#include "base/numbers.h"

enum {
    ROUND_PAIRS = 3,
    /* With narrower halves, some permutations of a short list come up far more often than others. */
    FEWEST_BITS = 8
};

static inline uint64_t scramble(uint64_t half, uint64_t round_key)
{
    uint64_t x = (half ^ round_key) * 0xbf58476d1ce4e5b9ULL;
    return (x ^ x >> 29) * 0x94d049bb133111ebULL >> 32;
}

/* A Feistel network on the next power of two, applied again until the result is in range. */
int64_t fl_permute(uint64_t key, int64_t count, int64_t index)
{
    if (count < 2)
        return index;
    int bits = FL_MAX(64 - __builtin_clzll((uint64_t)count - 1), FEWEST_BITS), low_bits = bits / 2;
    uint64_t low_mask = (1ULL << low_bits) - 1, high_mask = (1ULL << (bits - low_bits)) - 1;
    uint64_t value = (uint64_t)index;
    do {
        uint64_t low = value & low_mask, high = value >> low_bits, round_key = key;
        for (int i = 0; i < ROUND_PAIRS; i++) {
            high ^= scramble(low, round_key += FL_GOLDEN_RATIO) & high_mask;
            low ^= scramble(high, round_key += FL_GOLDEN_RATIO) & low_mask;
        }
        value = high << low_bits | low;
    } while (value >= (uint64_t)count);
    return (int64_t)value;
}

int64_t fl_permute_in_windows(uint64_t key, int64_t window, int64_t count, int64_t index)
{
    int64_t start = index - index % window;
    return start + fl_permute(fl_key(key, (uint64_t)start), FL_MIN(window, count - start), index - start);
}
