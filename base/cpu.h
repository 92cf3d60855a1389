/* Which instruction sets the kernels may use. */
#pragma once

typedef enum fl_simd {
    FL_SIMD_NONE,
    FL_SIMD_AVX2,  /* With FMA, F16C and BMI2. */
    FL_SIMD_AVX512 /* F, BW, DQ, VL, VBMI, VBMI2 and VNNI. */
} fl_simd;

/* The best that this CPU has. */
fl_simd fl_simd_supported(void);

/* The same, capped by FEEDLINE_SIMD=none|avx2. Read once. */
fl_simd fl_simd_chosen(void);
