/* Moving items between layouts. With the sizes as constants, the compiler finds the shuffles. */
#include "ops/kernels/variants.h"

#ifdef __x86_64__
#include <immintrin.h>

#define DEFINE_REARRANGE(name, Item, channels)                                                               \
    FL_AVX2 static void name(void *out, const void *in, const fl_pixels *pixels, bool splits)                \
    {                                                                                                        \
        typedef Item item;                                                                                   \
        item *restrict to = out;                                                                             \
        const item *restrict from = in;                                                                      \
        size_t count = pixels->count, stride = pixels->plane_stride / sizeof(item);                          \
        if (splits) {                                                                                        \
            for (size_t i = 0; i < count; i++)                                                               \
                for (size_t channel = 0; channel < (channels); channel++)                                    \
                    to[channel * stride + i] = from[i * (channels) + channel];                               \
        } else {                                                                                             \
            for (size_t i = 0; i < count; i++)                                                               \
                for (size_t channel = 0; channel < (channels); channel++)                                    \
                    to[i * (channels) + channel] = from[channel * stride + i];                               \
        }                                                                                                    \
    }

/* The items may really be floats. */
typedef uint16_t __attribute__((may_alias)) any16;
typedef uint32_t __attribute__((may_alias)) any32;

DEFINE_REARRANGE(two_of_8_bits, uint8_t, 2)
DEFINE_REARRANGE(three_of_8_bits, uint8_t, 3)
DEFINE_REARRANGE(four_of_8_bits, uint8_t, 4)
DEFINE_REARRANGE(three_of_16_bits, any16, 3)
DEFINE_REARRANGE(three_of_32_bits, any32, 3)

/* False if there is no loop for such pixels. */
static bool rearrange(void *out, const void *in, const fl_pixels *pixels, bool splits)
{
    static void (*const loops[5][5])(void *, const void *, const fl_pixels *, bool) = {
        [1][2] = two_of_8_bits,    [1][3] = three_of_8_bits,  [1][4] = four_of_8_bits,
        [2][3] = three_of_16_bits, [4][3] = three_of_32_bits,
    };
    if (pixels->item_size > 4 || pixels->channels > 4 || !loops[pixels->item_size][pixels->channels])
        return false;
    loops[pixels->item_size][pixels->channels](out, in, pixels, splits);
    return true;
}

void fl_split_avx2(void *planes, const void *interleaved, const fl_pixels *pixels)
{
    if (!rearrange(planes, interleaved, pixels, true))
        fl_kernels_c.split(planes, interleaved, pixels);
}

void fl_interleave_avx2(void *interleaved, const void *planes, const fl_pixels *pixels)
{
    if (!rearrange(interleaved, planes, pixels, false))
        fl_kernels_c.interleave(interleaved, planes, pixels);
}

/* Each step turns round the whole pixels at the end of 16 bytes. The next overwrites the bytes left over. */
FL_AVX2 void fl_mirror_avx2(void *out, const void *in, size_t count, size_t pixel_size)
{
    static const int8_t orders[4][16] = {
        { 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0 },
        { 14, 15, 12, 13, 10, 11, 8, 9, 6, 7, 4, 5, 2, 3, 0, 1 },
        { 13, 14, 15, 10, 11, 12, 7, 8, 9, 4, 5, 6, 1, 2, 3, 0 },
        { 12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3 },
    };
    char *next = out;
    if (pixel_size <= 4) {
        __m128i order = _mm_loadu_si128((const void *)orders[pixel_size - 1]);
        size_t step = pixel_size == 3 ? 5 : 16 >> pixel_size / 2;
        for (; count * pixel_size >= 16; count -= step, next += step * pixel_size) {
            __m128i last = _mm_loadu_si128((const void *)((const char *)in + count * pixel_size - 16));
            _mm_storeu_si128((void *)next, _mm_shuffle_epi8(last, order));
        }
    }
    fl_kernels_c.mirror(next, in, count, pixel_size);
}
#endif
