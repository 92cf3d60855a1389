#include "formats/varints.h"

#include <string.h>

static size_t count_c(fl_span list)
{
    size_t count = 0;
    for (; list.next < list.end; list.next++)
        count += *list.next < 0x80;
    return count;
}

static bool decode_c(fl_span list, int64_t *out)
{
    for (uint64_t value; list.next < list.end; *out++ = (int64_t)value)
        if (!fl_take_varint(&list, &value))
            return false;
    return true;
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define AVX512 __attribute__((target("avx512f,avx512bw,avx512vbmi,avx512vbmi2,bmi,bmi2,popcnt")))

/* A bit for each of the next 64 bytes that ends a varint. */
AVX2 static inline uint64_t last_bytes(fl_span list)
{
    uint64_t low = (uint32_t)_mm256_movemask_epi8(_mm256_loadu_si256((const __m256i *)list.next));
    uint64_t high = (uint32_t)_mm256_movemask_epi8(_mm256_loadu_si256((const __m256i *)list.next + 1));
    size_t size = fl_span_size(list);
    return _bzhi_u64(~(low | high << 32), size < 64 ? (unsigned)size : 64);
}

AVX2 static size_t count_avx2(fl_span list)
{
    size_t count = 0;
    for (; list.next < list.end; list.next += 64)
        count += (size_t)_mm_popcnt_u64(last_bytes(list));
    return count;
}

/* Shifts, because PEXT takes hundreds of cycles on AMD's processors before Zen 3. */
static inline uint64_t join_sevens(uint64_t bytes)
{
    bytes = (bytes & 0x007f007f007f007f) | (bytes & 0x7f007f007f007f00) >> 1;
    bytes = (bytes & 0x00003fff00003fff) | (bytes & 0x3fff00003fff0000) >> 2;
    return (bytes & 0x0fffffff) | bytes >> 32 << 28;
}

/* Knowing where each varint ends, no branch depends on a length below nine bytes. */
AVX2 static inline bool decode_ending_at(uint64_t ends, const uint8_t *bytes, int64_t *out)
{
    for (unsigned start = 0; ends; ends = _blsr_u64(ends)) {
        unsigned end = (unsigned)_tzcnt_u64(ends) + 1, length = end - start;
        uint64_t word;
        memcpy(&word, bytes + start, sizeof word);
        if (__builtin_expect(length <= 8, 1)) {
            word = join_sevens(_bzhi_u64(word, 8 * length));
        } else if (length <= FL_LONGEST_VARINT) {
            word = join_sevens(word) | (uint64_t)(bytes[start + 8] & 0x7f) << 56;
            word |= length > 9 ? (uint64_t)bytes[start + 9] << 63 : 0;
        } else {
            return false;
        }
        *out++ = (int64_t)word;
        start = end;
    }
    return true;
}

AVX2 static bool decode_avx2(fl_span list, int64_t *out)
{
    while (list.next < list.end) {
        uint64_t ends = last_bytes(list);
        if (!ends || !decode_ending_at(ends, list.next, out))
            return false;
        out += _mm_popcnt_u64(ends);
        list.next += 64 - __builtin_clzll(ends);
    }
    return true;
}

/* Eight at a time: each varint, of at most eight bytes, is spread into a lane of its own and joined there. */
AVX512 static inline void decode_short(uint64_t ends, const uint8_t *bytes, int64_t *out)
{
    const __m512i lane_numbers =
        _mm512_set_epi64(0x0707070707070707, 0x0606060606060606, 0x0505050505050505, 0x0404040404040404,
                         0x0303030303030303, 0x0202020202020202, 0x0101010101010101, 0);
    const __m512i within_lane = _mm512_set1_epi64(0x0706050403020100);
    const __m512i positions = _mm512_add_epi8(_mm512_slli_epi64(lane_numbers, 3), within_lane);
    __m512i sevens = _mm512_and_si512(_mm512_loadu_si512(bytes), _mm512_set1_epi8(0x7f));
    __m512i firsts = _mm512_maskz_compress_epi8(ends << 1 | 1, positions);
    __m512i lasts = _mm512_maskz_compress_epi8(ends, positions), numbers = lane_numbers;
    for (int left = (int)_mm_popcnt_u64(ends); left > 0; left -= 8, out += 8) {
        __m512i from = _mm512_add_epi8(_mm512_permutexvar_epi8(numbers, firsts), within_lane);
        __mmask64 inside = _mm512_cmple_epu8_mask(from, _mm512_permutexvar_epi8(numbers, lasts));
        __m512i lanes = _mm512_maskz_permutexvar_epi8(inside, from, sevens);
        lanes = _mm512_maddubs_epi16(_mm512_set1_epi16((short)0x8001), lanes);
        lanes = _mm512_madd_epi16(lanes, _mm512_set1_epi32(0x40000001));
        lanes = _mm512_or_si512(_mm512_maskz_mov_epi32(0x5555, lanes),
                                _mm512_slli_epi64(_mm512_srli_epi64(lanes, 32), 28));
        _mm512_mask_storeu_epi64(out, (__mmask8)_bzhi_u32(0xff, (unsigned)left), lanes);
        numbers = _mm512_add_epi8(numbers, _mm512_set1_epi8(8));
    }
}

AVX512 static bool decode_avx512(fl_span list, int64_t *out)
{
    while (list.next < list.end) {
        uint64_t ends = last_bytes(list);
        if (!ends)
            return false;
        unsigned size = 64 - (unsigned)__builtin_clzll(ends);
        uint64_t runs_of_eight = _bzhi_u64(~ends, size);
        for (int shift = 1; shift < 8; shift *= 2)
            runs_of_eight &= runs_of_eight >> shift;
        if (!runs_of_eight)
            decode_short(ends, list.next, out);
        else if (!decode_ending_at(ends, list.next, out))
            return false;
        out += _mm_popcnt_u64(ends);
        list.next += size;
    }
    return true;
}
#endif

const fl_varint_kernels *fl_varint_kernels_for(fl_simd simd)
{
    static const fl_varint_kernels kernels[] = {
        [FL_SIMD_NONE] = { count_c, decode_c },
#ifdef __x86_64__
        [FL_SIMD_AVX2] = { count_avx2, decode_avx2 },
        [FL_SIMD_AVX512] = { count_avx2, decode_avx512 },
#endif
    };
    return &kernels[simd];
}
