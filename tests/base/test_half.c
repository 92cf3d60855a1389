#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "base/half.h"
#include "base/numbers.h"
#include "model/dtype.h"

static const fl_dtype halves[] = { FL_F16, FL_BF16 };

/* Doubles take fl_cast()'s general path. */
Test(half, every_narrowing_variant_matches_the_general_cast)
{
    static const uint32_t low_bits[] = { 0,      1,      0xfff,  0x1000, 0x1001, 0x3000,
                                         0x7fff, 0x8000, 0x8001, 0xf000, 0xffff };
    enum {
        COUNT = FL_COUNT_OF(low_bits)
    };
    bool all_match = true;
    for (uint32_t high = 0; high <= UINT16_MAX; high++) {
        float floats[COUNT];
        double doubles[COUNT];
        for (size_t i = 0; i < COUNT; i++) {
            uint32_t bits = high << 16 | low_bits[(i + high) % COUNT];
            memcpy(&floats[i], &bits, sizeof bits);
            doubles[i] = floats[i];
        }
        for (size_t type = 0; type < FL_COUNT_OF(halves); type++) {
            uint16_t want[COUNT + 1] = { 0 }, plain[COUNT + 1] = { 0 }, tuned[COUNT + 1] = { 0 };
            fl_cast(want, halves[type], doubles, FL_F64, COUNT);
            fl_halves_from_floats(plain, halves[type] == FL_BF16, floats, COUNT, FL_SIMD_NONE);
            fl_halves_from_floats(tuned, halves[type] == FL_BF16, floats, COUNT, fl_simd_chosen());
            all_match &= memcmp(want, plain, sizeof want) == 0 && memcmp(want, tuned, sizeof want) == 0;
        }
    }
    cr_assert(all_match);
}

Test(half, every_value_widens_as_in_the_general_cast)
{
    int wrong = 0;
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        for (size_t type = 0; type < FL_COUNT_OF(halves); type++) {
            uint16_t half = (uint16_t)bits;
            double want;
            float got;
            fl_cast(&want, FL_F64, &half, halves[type], 1);
            fl_floats_from_halves(&got, &half, halves[type] == FL_BF16, 1);
            wrong += (isnan(want) ? !isnan(got) : got != want) || !signbit(got) != !signbit(want);
        }
    }
    cr_assert_eq(wrong, 0);
}
