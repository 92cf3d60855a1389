#include "base/cpu.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

fl_simd fl_simd_supported(void)
{
#ifdef __x86_64__
    /* Every CPU with these three has F16C, which not every compiler can ask about. */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2"))
        return FL_SIMD_NONE;
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
        __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vnni"))
        return FL_SIMD_AVX512;
    return FL_SIMD_AVX2;
#else
    return FL_SIMD_NONE;
#endif
}

static fl_simd chosen;

static void choose(void)
{
    const char *cap = getenv("FEEDLINE_SIMD");
    chosen = fl_simd_supported();
    if (cap && strcmp(cap, "none") == 0)
        chosen = FL_SIMD_NONE;
    else if (cap && strcmp(cap, "avx2") == 0)
        chosen = FL_MIN(chosen, FL_SIMD_AVX2);
}

fl_simd fl_simd_chosen(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    return chosen;
}
