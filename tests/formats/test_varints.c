#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "formats/varints.h"

enum {
    MOST_VALUES = 150
};

static uint8_t *put_varint(uint8_t *next, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *next++ = (uint8_t)(value | 0x80);
    *next = (uint8_t)value;
    return next + 1;
}

Test(varints, every_kernel_gives_back_the_numbers_that_were_packed)
{
    unsigned short state[3] = { 1, 2, 3 };
    for (int round = 0; round < 64 * MOST_VALUES; round++) {
        size_t count = (size_t)round / 64;
        int most_bits = 1 + round % 64;
        int64_t want[MOST_VALUES + 8] = { 0 };
        uint8_t bytes[MOST_VALUES * FL_LONGEST_VARINT + FL_VARINT_SLACK], *end = bytes;
        memset(bytes, round % 3 ? 0x01 : 0xff, sizeof bytes);
        for (size_t i = 0; i < count; i++) {
            uint64_t bits = (uint64_t)jrand48(state) << 32 ^ (uint32_t)jrand48(state);
            want[i] = (int64_t)(bits >> (63 - nrand48(state) % most_bits));
            end = put_varint(end, (uint64_t)want[i]);
        }
        for (fl_simd simd = FL_SIMD_NONE; simd <= fl_simd_supported(); simd++) {
            const fl_varint_kernels *kernels = fl_varint_kernels_for(simd);
            int64_t got[MOST_VALUES + 8] = { 0 }; /* Compared whole, to catch stray writes. */
            fl_span list = { bytes, end };
            if (kernels->count(list) != count || !kernels->decode(list, got) ||
                memcmp(got, want, sizeof got) != 0)
                cr_assert_fail("kernel %d differs for %zu numbers of %d bits", simd, count, most_bits);
        }
    }
}

Test(varints, every_kernel_refuses_a_number_that_is_too_long_or_unfinished)
{
    for (fl_simd simd = FL_SIMD_NONE; simd <= fl_simd_supported(); simd++) {
        const fl_varint_kernels *kernels = fl_varint_kernels_for(simd);
        for (size_t before = 0; before < 130; before++) {
            uint8_t bytes[256 + FL_VARINT_SLACK] = { 0 };
            int64_t out[256];
            memset(bytes + before, 0x80, FL_LONGEST_VARINT);
            cr_assert_not(kernels->decode((fl_span){ bytes, bytes + before + 1 }, out));
            cr_assert_not(kernels->decode((fl_span){ bytes, bytes + before + 20 }, out));
            bytes[before] = 0;
            cr_assert(kernels->decode((fl_span){ bytes, bytes + before + 20 }, out));
        }
    }
}
