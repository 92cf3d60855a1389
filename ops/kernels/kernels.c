#include "ops/kernels/kernels.h"

const fl_kernel_set *const fl_kernel_sets[] = {
    &fl_kernels_c,
#ifdef __x86_64__
    &fl_kernels_avx2,
    &fl_kernels_avx512,
#endif
    NULL,
};

const fl_kernel_set *fl_kernels(void)
{
    fl_simd allowed = fl_simd_chosen();
    const fl_kernel_set *const *set = fl_kernel_sets;
    while (set[1] && set[1]->needs <= allowed)
        set++;
    return *set;
}

void fl_finish_streaming(void)
{
#ifdef __x86_64__
    __builtin_ia32_sfence();
#endif
}
