/* Tables of 256 values, with no gather instruction. */
#include "ops/kernels/variants.h"

#ifdef __x86_64__
#include <immintrin.h>

enum {
    LANES = 8,
    BYTES = 32,
    TABLE_ROWS = 16 /* Of 16 bytes, which is what one shuffle picks from. */
};

/* In alternate lanes. The values are only moved, so they need not be floats. */
FL_AVX2 FL_TEMPLATE __m256 look_up_two(const float *values, const uint8_t *indices)
{
    return _mm256_blend_ps(_mm256_broadcast_ss(values + indices[0]), _mm256_broadcast_ss(values + indices[1]),
                           0xaa);
}

/* Faster than the gather instruction, which AMD's CPUs run as microcode. */
FL_AVX2 FL_TEMPLATE __m256i look_up_eight(const float *values, const uint8_t *indices)
{
    __m256 low = _mm256_blend_ps(look_up_two(values, indices), look_up_two(values, indices + 2), 0xcc);
    __m256 high = _mm256_blend_ps(look_up_two(values, indices + 4), look_up_two(values, indices + 6), 0xcc);
    return _mm256_castps_si256(_mm256_blend_ps(low, high, 0xf0));
}

/* Each of these returns how many items it did. */
FL_AVX2 static size_t look_up_words(__m256i *out, const uint8_t *in, size_t count, const float *values,
                                    bool stream)
{
    size_t done = 0;
    stream = stream && fl_fills_cache_lines(out, count * sizeof *values);
    for (; done + LANES <= count; done += LANES, out++) {
        __m256i items = look_up_eight(values, in + done);
        if (stream)
            _mm256_stream_si256(out, items);
        else
            _mm256_storeu_si256(out, items);
    }
    return done;
}

FL_AVX2 FL_TEMPLATE __m256i table_row(const uint8_t *table, int row)
{
    return _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table + row));
}

/* For a table whose every row is the first XOR one byte, as when it inverts or posterizes. Otherwise none. */
FL_AVX2 static size_t look_up_nibbles(uint8_t *out, const uint8_t *in, size_t count, const uint8_t *table)
{
    __m256i by_low = table_row(table, 0), by_high = _mm256_setzero_si256(), nibble = _mm256_set1_epi8(15);
    __m256i positions =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
    for (int row = 1; row < TABLE_ROWS; row++) {
        __m256i change = _mm256_xor_si256(table_row(table, row), by_low);
        if (_mm256_movemask_epi8(
                _mm256_cmpeq_epi8(change, _mm256_shuffle_epi8(change, _mm256_setzero_si256()))) != -1)
            return 0;
        by_high =
            _mm256_blendv_epi8(by_high, change, _mm256_cmpeq_epi8(positions, _mm256_set1_epi8((char)row)));
    }
    size_t done = 0;
    for (; done + BYTES <= count; done += BYTES) {
        __m256i indices = _mm256_loadu_si256((const void *)(in + done));
        __m256i low = _mm256_shuffle_epi8(by_low, _mm256_and_si256(indices, nibble));
        __m256i high = _mm256_shuffle_epi8(by_high, _mm256_and_si256(_mm256_srli_epi16(indices, 4), nibble));
        _mm256_storeu_si256((void *)(out + done), _mm256_xor_si256(low, high));
    }
    return done;
}

/*
 * A shuffle gives zero for a negative index. So within each half of the table, an index that drops by 16 at
 * each row collects the changes from row to row as far as its own.
 */
FL_AVX2 static size_t look_up_bytes(uint8_t *out, const uint8_t *in, size_t count, const uint8_t *table)
{
    __m256i changes[TABLE_ROWS];
    for (int row = 0; row < TABLE_ROWS; row++)
        changes[row] = row % (TABLE_ROWS / 2)
                           ? _mm256_xor_si256(table_row(table, row), table_row(table, row - 1))
                           : table_row(table, row);
    size_t done = 0;
    for (; done + BYTES <= count; done += BYTES) {
        __m256i indices = _mm256_loadu_si256((const void *)(in + done));
        __m256i rest = _mm256_and_si256(indices, _mm256_set1_epi8(INT8_MAX));
        __m256i lower = _mm256_setzero_si256(), upper = lower;
        for (int row = 0; row < TABLE_ROWS / 2; row++, rest = _mm256_sub_epi8(rest, _mm256_set1_epi8(16))) {
            lower = _mm256_xor_si256(lower, _mm256_shuffle_epi8(changes[row], rest));
            upper = _mm256_xor_si256(upper, _mm256_shuffle_epi8(changes[TABLE_ROWS / 2 + row], rest));
        }
        _mm256_storeu_si256((void *)(out + done), _mm256_blendv_epi8(lower, upper, indices));
    }
    return done;
}

FL_AVX2 void fl_look_up_avx2(void *out, const uint8_t *in, size_t count, const fl_lookup *lookup, bool stream)
{
    size_t done = 0;
    if (lookup->item_size == sizeof(float)) {
        done = look_up_words(out, in, count, lookup->values, stream);
    } else if (lookup->item_size == 1 && count >= BYTES) {
        done = look_up_nibbles(out, in, count, lookup->values);
        if (!done)
            done = look_up_bytes(out, in, count, lookup->values);
    }
    if (done < count)
        fl_kernels_c.look_up((char *)out + done * lookup->item_size, in + done, count - done, lookup, false);
}
#endif
