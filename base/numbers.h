/* Small arithmetic. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define FL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define FL_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A cache line, and the widest vector. */
#define FL_ALIGNMENT 64

/* A count with no end. Asking for this many means "all of them". */
#define FL_ENDLESS INT64_MAX

/* `multiple` is a power of two. */
static inline size_t fl_round_up(size_t size, size_t multiple)
{
    return (size + multiple - 1) & ~(multiple - 1);
}

static inline int64_t fl_divide_up(int64_t count, int64_t divisor)
{
    return count / divisor + (count % divisor != 0);
}

/* Sums and products of counts stop at FL_ENDLESS. */
static inline int64_t fl_count_add(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? FL_ENDLESS : sum;
}

static inline int64_t fl_count_multiply(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? FL_ENDLESS : product;
}
