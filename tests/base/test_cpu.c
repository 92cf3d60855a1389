/* Many tests compare a run under FEEDLINE_SIMD with one without, which proves nothing if it is ignored. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "base/cpu.h"

Test(cpu, the_best_instructions_are_used_by_default)
{
    unsetenv("FEEDLINE_SIMD");
    cr_expect_eq(fl_simd_chosen(), fl_simd_supported());
}

Test(cpu, the_variable_turns_simd_off)
{
    setenv("FEEDLINE_SIMD", "none", 1);
    cr_expect_eq(fl_simd_chosen(), FL_SIMD_NONE);
}

Test(cpu, the_variable_stops_at_avx2)
{
    setenv("FEEDLINE_SIMD", "avx2", 1);
    cr_expect_eq(fl_simd_chosen(), fl_simd_supported() == FL_SIMD_NONE ? FL_SIMD_NONE : FL_SIMD_AVX2);
}
