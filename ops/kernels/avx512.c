/* VBMI's byte permutations pick a filter's taps, and a table's values, straight out of registers. */
#include "ops/kernels/variants.h"

#ifdef __x86_64__
#include <immintrin.h>

enum {
    VECTOR = 64,
    MOST_CHANNELS = 3
};

#define LOW_BYTE_OF_EACH_WORD 0x5555555555555555ULL

FL_AVX512 FL_TEMPLATE __m512i load(const void *address)
{
    return _mm512_loadu_si512(address);
}

FL_AVX512 FL_TEMPLATE __m512i scale_down(__m512i high, __m512i low, __m512i shift, bool has_low)
{
    /* The rounding term is in `low` if there is one. */
    return _mm512_srav_epi32(
        has_low ? _mm512_add_epi32(_mm512_slli_epi32(high, FL_LOW_WEIGHT_BITS), low) : high, shift);
}

/* The constants that a loop is compiled for. */
typedef struct form {
    int pairs, channels;
    bool has_low;
    bool is_wide; /* A group's taps span two vectors. */
} form;

FL_AVX512 FL_TEMPLATE void across_group(__m512i *results, const uint8_t *row, const fl_taps *taps, size_t x,
                                        form shape)
{
    const fl_weights *weights = &taps->weights;
    __m512i half = _mm512_set1_epi32(1 << (weights->shift - 1));
    __m512i picks[MOST_CHANNELS], high[MOST_CHANNELS], low[MOST_CHANNELS];
    for (int channel = 0; channel < shape.channels; channel++) {
        picks[channel] = _mm512_add_epi16(load(taps->picks + x), _mm512_set1_epi16((short)channel));
        high[channel] = shape.has_low ? _mm512_setzero_si512() : half;
        low[channel] = half;
    }
    row += taps->group_offsets[x / FL_TAPS_GROUP];
    for (int pair = 0; pair < shape.pairs; pair++, row += 2 * shape.channels) {
        size_t at = (size_t)pair * weights->outputs + x;
        for (int channel = 0; channel < shape.channels; channel++) {
            __m512i samples =
                shape.is_wide
                    ? _mm512_maskz_permutex2var_epi8(LOW_BYTE_OF_EACH_WORD, load(row), picks[channel],
                                                     load(row + VECTOR))
                    : _mm512_maskz_permutexvar_epi8(LOW_BYTE_OF_EACH_WORD, picks[channel], load(row));
            high[channel] = _mm512_dpwssd_epi32(high[channel], samples, load(weights->high + at));
            if (shape.has_low)
                low[channel] = _mm512_dpwssd_epi32(low[channel], samples, load(weights->low + at));
        }
    }
    for (int channel = 0; channel < shape.channels; channel++)
        results[channel] =
            scale_down(high[channel], low[channel], _mm512_set1_epi32(weights->shift), shape.has_low);
}

FL_AVX512 FL_TEMPLATE void across_row(int16_t *planes, const uint8_t *row, fl_taps taps, form shape)
{
    __m512i low_words = _mm512_set_epi16(62, 60, 58, 56, 54, 52, 50, 48, 46, 44, 42, 40, 38, 36, 34, 32, 30,
                                         28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0);
    for (size_t x = 0; x < taps.weights.outputs; x += 2 * FL_TAPS_GROUP) {
        __m512i first[MOST_CHANNELS], second[MOST_CHANNELS];
        across_group(first, row, &taps, x, shape);
        across_group(second, row, &taps, x + FL_TAPS_GROUP, shape);
        for (int channel = 0; channel < shape.channels; channel++) {
            __m512i values = _mm512_permutex2var_epi16(first[channel], low_words, second[channel]);
            if (shape.has_low)
                values = _mm512_min_epi16(_mm512_max_epi16(values, _mm512_setzero_si512()),
                                          _mm512_set1_epi16(UINT8_MAX));
            _mm512_storeu_si512(planes + (size_t)channel * taps.weights.outputs + x, values);
        }
    }
}

FL_AVX512 FL_TEMPLATE void across_channels(int16_t *planes, const uint8_t *row, const fl_taps *taps,
                                           int channels)
{
    int pairs = taps->weights.pairs;
    if (taps->weights.low)
        across_row(planes, row, *taps, (form){ pairs, channels, true, true });
    else if (pairs == 1 && taps->group_span <= VECTOR)
        across_row(planes, row, *taps, (form){ 1, channels, false, false });
    else if (pairs == 2)
        across_row(planes, row, *taps, (form){ 2, channels, false, true });
    else
        across_row(planes, row, *taps, (form){ pairs, channels, false, true });
}

FL_AVX512 static void across(int16_t *planes, const uint8_t *row, const fl_taps *taps)
{
    bool fits = taps->group_span <= 2 * VECTOR;
    if (fits && taps->channels == 3)
        across_channels(planes, row, taps, 3);
    else if (fits && taps->channels == 1)
        across_channels(planes, row, taps, 1);
    else
        fl_kernels_avx2.across(planes, row, taps);
}

FL_AVX512 FL_TEMPLATE __m512i down_thirty_two(const int16_t *const *rows, size_t x, const fl_weights *weights,
                                              size_t output, int pairs, bool has_low)
{
    __m512i half = _mm512_set1_epi32(1 << (weights->shift - 1)), shift = _mm512_set1_epi32(weights->shift);
    __m512i start = has_low ? _mm512_setzero_si512() : half, high[2] = { start, start },
            low[2] = { half, half };
    for (int pair = 0; pair < pairs; pair++, output += weights->outputs) {
        __m512i upper = load(rows[2 * pair] + x), lower = load(rows[2 * pair + 1] + x);
        __m512i samples[2] = { _mm512_unpacklo_epi16(upper, lower), _mm512_unpackhi_epi16(upper, lower) };
        for (int i = 0; i < 2; i++) {
            high[i] = _mm512_dpwssd_epi32(high[i], samples[i],
                                          _mm512_set1_epi32(fl_weight_pair(weights->high[output])));
            if (has_low)
                low[i] = _mm512_dpwssd_epi32(low[i], samples[i],
                                             _mm512_set1_epi32(fl_weight_pair(weights->low[output])));
        }
    }
    return _mm512_packs_epi32(scale_down(high[0], low[0], shift, has_low),
                              scale_down(high[1], low[1], shift, has_low));
}

FL_AVX512 FL_TEMPLATE __m512i to_bytes(__m512i first, __m512i second)
{
    return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
                                    _mm512_packus_epi16(first, second));
}

FL_AVX512 FL_TEMPLATE void down_row(uint8_t *restrict out, const int16_t *const *rows, size_t count,
                                    fl_weights weights, size_t output, int pairs, bool has_low)
{
    size_t x = 0;
    for (; x + VECTOR <= count; x += VECTOR)
        _mm512_storeu_si512(
            out + x, to_bytes(down_thirty_two(rows, x, &weights, output, pairs, has_low),
                              down_thirty_two(rows, x + VECTOR / 2, &weights, output, pairs, has_low)));
    if (x < count) {
        __m512i last = down_thirty_two(rows, x, &weights, output, pairs, has_low);
        _mm256_storeu_si256((void *)(out + x), _mm512_castsi512_si256(to_bytes(last, last)));
    }
}

FL_AVX512 static void down(uint8_t *restrict out, const int16_t *const *rows, size_t count,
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

FL_AVX512 FL_TEMPLATE __mmask64 first_bytes(size_t count)
{
    return _bzhi_u64(UINT64_MAX, (unsigned)FL_MIN(count, VECTOR));
}

/* Look up each byte of 64 items in its own table, and zip the bytes into `item_size` vectors. */
FL_AVX512 FL_TEMPLATE void look_up_vector(__m512i *items, __m512i indices, const __m512i *table,
                                          size_t item_size)
{
    /* Zipping works within 128-bit lanes, so deal the indices out to the lanes first. */
    if (item_size == 4)
        indices = _mm512_permutexvar_epi32(
            _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), indices);
    else if (item_size == 2)
        indices = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7), indices);
    __mmask64 upper_half = _mm512_movepi8_mask(indices);
    __m512i bytes[4];
    for (size_t i = 0; i < item_size; i++, table += 4) {
        /* The first leaves the indices of the upper half in place for the second. */
        __m512i mixed = _mm512_mask2_permutex2var_epi8(table[0], indices, ~upper_half, table[1]);
        bytes[i] = _mm512_mask2_permutex2var_epi8(table[2], mixed, upper_half, table[3]);
    }
    if (item_size == 1) {
        items[0] = bytes[0];
        return;
    }
    __m512i low[2] = { _mm512_unpacklo_epi8(bytes[0], bytes[1]), _mm512_unpackhi_epi8(bytes[0], bytes[1]) };
    if (item_size == 2) {
        items[0] = low[0];
        items[1] = low[1];
        return;
    }
    __m512i high[2] = { _mm512_unpacklo_epi8(bytes[2], bytes[3]), _mm512_unpackhi_epi8(bytes[2], bytes[3]) };
    for (int i = 0; i < 2; i++) {
        items[2 * i] = _mm512_unpacklo_epi16(low[i], high[i]);
        items[2 * i + 1] = _mm512_unpackhi_epi16(low[i], high[i]);
    }
}

FL_AVX512 FL_TEMPLATE void store(char *out, __m512i value, bool stream)
{
    if (stream)
        _mm512_stream_si512((void *)out, value);
    else
        _mm512_storeu_si512(out, value);
}

FL_AVX512 FL_TEMPLATE void look_up_row(char *out, const uint8_t *in, size_t count, const uint8_t *byte_planes,
                                       size_t item_size, bool stream)
{
    __m512i table[16], items[4];
#pragma GCC unroll 16
    for (size_t i = 0; i < 4 * item_size; i++)
        table[i] = load(byte_planes + i * VECTOR);
    for (; count >= VECTOR; count -= VECTOR, in += VECTOR) {
        look_up_vector(items, load(in), table, item_size);
        for (size_t i = 0; i < item_size; i++, out += VECTOR)
            store(out, items[i], stream);
    }
    if (count == 0)
        return;
    look_up_vector(items, _mm512_maskz_loadu_epi8(first_bytes(count), in), table, item_size);
    for (size_t i = 0, size = count * item_size; i < item_size; i++) {
        if (size >= (i + 1) * VECTOR)
            store(out + i * VECTOR, items[i], stream);
        else if (size > i * VECTOR)
            _mm512_mask_storeu_epi8(out + i * VECTOR, first_bytes(size - i * VECTOR), items[i]);
    }
}

FL_AVX512 static void look_up(void *out, const uint8_t *in, size_t count, const fl_lookup *lookup,
                              bool stream)
{
    stream = stream && fl_fills_cache_lines(out, count * lookup->item_size);
    if (lookup->item_size == 4)
        look_up_row(out, in, count, lookup->byte_planes, 4, stream);
    else if (lookup->item_size == 2)
        look_up_row(out, in, count, lookup->byte_planes, 2, stream);
    else if (lookup->item_size == 1)
        look_up_row(out, in, count, lookup->byte_planes, 1, stream);
    else
        fl_kernels_c.look_up(out, in, count, lookup, stream);
}

/* As fl_mirror_avx2(), four times as far at each step. */
FL_AVX512 FL_TEMPLATE void mirror_pixels(char *out, const char *in, size_t count, size_t pixel_size)
{
    uint8_t order[VECTOR];
#pragma GCC unroll 64
    for (size_t i = 0; i < VECTOR; i++)
        order[i] = (uint8_t)(VECTOR - pixel_size - i + 2 * (i % pixel_size));
    __m512i picks = load(order);
    for (size_t step = VECTOR / pixel_size; count * pixel_size >= VECTOR;
         count -= step, out += step * pixel_size)
        store(out, _mm512_permutexvar_epi8(picks, load(in + count * pixel_size - VECTOR)), false);
    /* The order wraps round at 64, so adding the rest's length makes it start from the rest's end. */
    size_t rest = count * pixel_size;
    if (rest > 0) {
        __m512i last = _mm512_maskz_loadu_epi8(first_bytes(rest), in);
        picks = _mm512_add_epi8(picks, _mm512_set1_epi8((char)rest));
        _mm512_mask_storeu_epi8(out, first_bytes(rest), _mm512_permutexvar_epi8(picks, last));
    }
}

FL_AVX512 static void mirror(void *out, const void *in, size_t count, size_t pixel_size)
{
    if (pixel_size == 3)
        mirror_pixels(out, in, count, 3);
    else
        fl_mirror_avx2(out, in, count, pixel_size);
}

const fl_kernel_set fl_kernels_avx512 = {
    "avx512", FL_SIMD_AVX512, across, down, look_up, fl_split_avx2, fl_interleave_avx2, mirror,
};
#endif
