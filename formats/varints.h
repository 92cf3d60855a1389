/* Packed lists of varints. */
#pragma once

#include "base/cpu.h"
#include "formats/protobuf.h"

/* This many bytes after a list must be readable. What they hold does not matter. */
#define FL_VARINT_SLACK 64

typedef struct fl_varint_kernels {
    /* How many varints end in the list. */
    size_t (*count)(fl_span list);
    /* `out` has room for that many. False if one is too long or unfinished. */
    bool (*decode)(fl_span list, int64_t *out);
} fl_varint_kernels;

/* The fastest that `simd` allows. All give the same result. */
const fl_varint_kernels *fl_varint_kernels_for(fl_simd simd);
