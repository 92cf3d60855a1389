#include "ops/kernels/variants.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <string.h>

enum {
    LANES = 8,
    MOST_CHANNELS = 4 /* Two taps of such a pixel fill eight bytes. */
};

FL_AVX2 FL_TEMPLATE __m256i load(const void *address)
{
    return _mm256_loadu_si256(address);
}

FL_AVX2 FL_TEMPLATE __m256i multiply_add(__m256i sum, __m256i samples, __m256i weights)
{
    return _mm256_add_epi32(sum, _mm256_madd_epi16(samples, weights));
}

FL_AVX2 FL_TEMPLATE __m256i scale_down(__m256i high, __m256i low, __m256i shift, bool has_low)
{
    /* The rounding term is in `low` if there is one. */
    return _mm256_srav_epi32(
        has_low ? _mm256_add_epi32(_mm256_slli_epi32(high, FL_LOW_WEIGHT_BITS), low) : high, shift);
}

FL_AVX2 FL_TEMPLATE __m256i eight_bytes_everywhere(const uint8_t *address)
{
    int64_t bytes;
    memcpy(&bytes, address, sizeof bytes);
    return _mm256_set1_epi64x(bytes);
}

/* Eight bytes from each of the offsets 0, 1, 4 and 5. */
FL_AVX2 FL_TEMPLATE __m256i gather_four(const uint8_t *row, const int32_t *offsets)
{
    __m256i low = _mm256_blend_epi32(eight_bytes_everywhere(row + offsets[0]),
                                     eight_bytes_everywhere(row + offsets[1]), 0xcc);
    __m256i high = _mm256_blend_epi32(eight_bytes_everywhere(row + offsets[4]),
                                      eight_bytes_everywhere(row + offsets[5]), 0xcc);
    return _mm256_blend_epi32(low, high, 0xf0);
}

/* For each channel, a pair of taps of eight outputs, as 16-bit numbers. */
FL_AVX2 FL_TEMPLATE void gather_pairs(__m256i *pairs, const uint8_t *row, const int32_t *offsets,
                                      int channels)
{
    /* In each half: channels 0 and 1 of both outputs' pairs, then channels 2 and 3. */
    char c = (char)channels;
    __m256i by_channel = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, c, 8, 8 + c, 1, 1 + c, 9, 9 + c, 2, 2 + c, 10, 10 + c, 3, 3 + c, 11, 11 + c));
    __m256i first = _mm256_shuffle_epi8(gather_four(row, offsets), by_channel);
    __m256i second = _mm256_shuffle_epi8(gather_four(row, offsets + 2), by_channel);
    __m256i front = _mm256_unpacklo_epi32(first, second), back = _mm256_unpackhi_epi32(first, second);
    __m256i zero = _mm256_setzero_si256();
    pairs[0] = _mm256_unpacklo_epi8(front, zero);
    pairs[1] = _mm256_unpackhi_epi8(front, zero);
    pairs[2] = _mm256_unpacklo_epi8(back, zero);
    pairs[3] = _mm256_unpackhi_epi8(back, zero);
}

FL_AVX2 FL_TEMPLATE void across_eight(__m256i *results, const uint8_t *row, const int32_t *offsets, size_t x,
                                      const fl_weights *weights, int pairs, int channels, bool has_low)
{
    __m256i half = _mm256_set1_epi32(1 << (weights->shift - 1)), high[MOST_CHANNELS], low[MOST_CHANNELS];
    for (int channel = 0; channel < channels; channel++) {
        high[channel] = has_low ? _mm256_setzero_si256() : half;
        low[channel] = half;
    }
    for (int pair = 0; pair < pairs; pair++, row += 2 * channels) {
        __m256i samples[MOST_CHANNELS];
        gather_pairs(samples, row, offsets + x, channels);
        size_t at = (size_t)pair * weights->outputs + x;
        for (int channel = 0; channel < channels; channel++) {
            high[channel] = multiply_add(high[channel], samples[channel], load(weights->high + at));
            if (has_low)
                low[channel] = multiply_add(low[channel], samples[channel], load(weights->low + at));
        }
    }
    for (int channel = 0; channel < channels; channel++)
        results[channel] =
            scale_down(high[channel], low[channel], _mm256_set1_epi32(weights->shift), has_low);
}

FL_AVX2 FL_TEMPLATE void across_row(int16_t *planes, const uint8_t *row, const fl_taps *taps, int pairs,
                                    int channels, bool has_low)
{
    const fl_weights weights = taps->weights;
    const int32_t *offsets = taps->offsets;
    for (size_t x = 0; x < weights.outputs; x += 2 * LANES) {
        __m256i first[MOST_CHANNELS], second[MOST_CHANNELS];
        across_eight(first, row, offsets, x, &weights, pairs, channels, has_low);
        across_eight(second, row, offsets, x + LANES, &weights, pairs, channels, has_low);
        for (int channel = 0; channel < channels; channel++) {
            __m256i values = has_low ? _mm256_min_epu16(_mm256_packus_epi32(first[channel], second[channel]),
                                                        _mm256_set1_epi16(UINT8_MAX))
                                     : _mm256_packs_epi32(first[channel], second[channel]);
            _mm256_storeu_si256((void *)(planes + (size_t)channel * weights.outputs + x),
                                _mm256_permute4x64_epi64(values, 0xd8));
        }
    }
}

FL_AVX2 FL_TEMPLATE void across_channels(int16_t *planes, const uint8_t *row, const fl_taps *taps,
                                         int channels)
{
    if (taps->weights.low)
        across_row(planes, row, taps, taps->weights.pairs, channels, true);
    else if (taps->weights.pairs == 1)
        across_row(planes, row, taps, 1, channels, false);
    else
        across_row(planes, row, taps, taps->weights.pairs, channels, false);
}

FL_AVX2 static void across(int16_t *planes, const uint8_t *row, const fl_taps *taps)
{
    if (taps->channels == 3)
        across_channels(planes, row, taps, 3);
    else if (taps->channels == 1)
        across_channels(planes, row, taps, 1);
    else if (taps->channels == 4)
        across_channels(planes, row, taps, 4);
    else
        fl_kernels_c.across(planes, row, taps);
}

FL_AVX2 FL_TEMPLATE __m256i down_sixteen(const int16_t *const *rows, size_t x, const fl_weights *weights,
                                         size_t output, int pairs, bool has_low)
{
    __m256i half = _mm256_set1_epi32(1 << (weights->shift - 1)), shift = _mm256_set1_epi32(weights->shift);
    __m256i start = has_low ? _mm256_setzero_si256() : half, high[2] = { start, start },
            low[2] = { half, half };
    for (int pair = 0; pair < pairs; pair++, output += weights->outputs) {
        __m256i upper = load(rows[2 * pair] + x), lower = load(rows[2 * pair + 1] + x);
        __m256i samples[2] = { _mm256_unpacklo_epi16(upper, lower), _mm256_unpackhi_epi16(upper, lower) };
        for (int i = 0; i < 2; i++) {
            high[i] =
                multiply_add(high[i], samples[i], _mm256_set1_epi32(fl_weight_pair(weights->high[output])));
            if (has_low)
                low[i] =
                    multiply_add(low[i], samples[i], _mm256_set1_epi32(fl_weight_pair(weights->low[output])));
        }
    }
    return _mm256_packs_epi32(scale_down(high[0], low[0], shift, has_low),
                              scale_down(high[1], low[1], shift, has_low));
}

FL_AVX2 FL_TEMPLATE void down_row(uint8_t *restrict out, const int16_t *const *rows, size_t count,
                                  fl_weights weights, size_t output, int pairs, bool has_low)
{
    for (size_t x = 0; x < count; x += 4 * LANES) {
        __m256i levels =
            _mm256_packus_epi16(down_sixteen(rows, x, &weights, output, pairs, has_low),
                                down_sixteen(rows, x + 2 * LANES, &weights, output, pairs, has_low));
        _mm256_storeu_si256((void *)(out + x), _mm256_permute4x64_epi64(levels, 0xd8));
    }
}

FL_AVX2 static void down(uint8_t *restrict out, const int16_t *const *rows, size_t count,
                         const fl_weights *weights, size_t output)
{
    if (weights->low)
        down_row(out, rows, count, *weights, output, weights->pairs, true);
    else if (weights->pairs == 1)
        down_row(out, rows, count, *weights, output, 1, false);
    else if (weights->pairs == 2)
        down_row(out, rows, count, *weights, output, 2, false);
    else
        down_row(out, rows, count, *weights, output, weights->pairs, false);
}

const fl_kernel_set fl_kernels_avx2 = {
    "avx2", FL_SIMD_AVX2, across, down, fl_look_up_avx2, fl_split_avx2, fl_interleave_avx2, fl_mirror_avx2,
};
#endif
