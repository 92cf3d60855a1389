#include "model/dtype.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/half.h"

const char *const fl_dtype_names[] = { "bool",    "int8",    "int16",    "int32",  "int64",
                                       "uint8",   "uint16",  "uint32",   "uint64", "float16",
                                       "float32", "float64", "bfloat16", "string", NULL };

const char *fl_dtype_name(fl_dtype dtype)
{
    return dtype == FL_ANY_DTYPE ? "unknown" : dtype == FL_OPAQUE ? "object" : fl_dtype_names[dtype];
}

static inline uint64_t truncated(double value)
{
    if (value >= 0x1p63)
        return value >= 0x1p64 ? UINT64_MAX : (uint64_t)value;
    if (value > -0x1p63)
        return (uint64_t)(int64_t)value;
    return isnan(value) ? 0 : (uint64_t)INT64_MIN;
}

/*
 * A double that rounds to 16 bits as the integer itself would. Where low bits must go, one is left set in
 * their place, or a value just above a tie would be rounded twice.
 */
static inline double unrounded_magnitude(uint64_t x)
{
    return (double)(x >> 53 && x & 0x7ff ? (x & ~0x7ffULL) | 0x800 : x);
}

static inline double unrounded_signed(int64_t x)
{
    return x < 0 ? -unrounded_magnitude(-(uint64_t)x) : unrounded_magnitude((uint64_t)x);
}

#define UNROUNDED(x)                                                                                         \
    _Generic(x, int64_t                                                                                      \
             : unrounded_signed((int64_t)(x)), uint64_t                                                      \
             : unrounded_magnitude((uint64_t)(x)), default                                                   \
             : (double)(x))

#define CONVERT(Out, In, expression)                                                                         \
    for (size_t i = 0; i < count; i++) {                                                                     \
        In x = ((const In *)in)[i];                                                                          \
        ((Out *)out)[i] = (Out)(expression);                                                                 \
    }                                                                                                        \
    return

/* `number` and `integer` give the element `x` as a C number, and as an integer to be wrapped. */
#define DEFINE_CAST(name, In, number, integer)                                                               \
    static void name(void *restrict out, fl_dtype out_type, const void *restrict in, size_t count)           \
    {                                                                                                        \
        if (out_type == FL_BOOL) {                                                                           \
            CONVERT(uint8_t, In, (number) != 0);                                                             \
        } else if (out_type == FL_F16) {                                                                     \
            CONVERT(uint16_t, In, fl_to_half((double)(number), FL_FLOAT16_FRACTION_BITS));                   \
        } else if (out_type == FL_BF16) {                                                                    \
            CONVERT(uint16_t, In, fl_to_half(UNROUNDED(number), FL_BFLOAT16_FRACTION_BITS));                 \
        } else if (out_type == FL_F32) {                                                                     \
            CONVERT(float, In, number);                                                                      \
        } else if (out_type == FL_F64) {                                                                     \
            CONVERT(double, In, number);                                                                     \
        } else if (fl_dtype_size(out_type) == 1) {                                                           \
            CONVERT(uint8_t, In, integer);                                                                   \
        } else if (fl_dtype_size(out_type) == 2) {                                                           \
            CONVERT(uint16_t, In, integer);                                                                  \
        } else if (fl_dtype_size(out_type) == 4) {                                                           \
            CONVERT(uint32_t, In, integer);                                                                  \
        }                                                                                                    \
        CONVERT(uint64_t, In, integer);                                                                      \
    }

DEFINE_CAST(from_i8, int8_t, x, x)
DEFINE_CAST(from_i16, int16_t, x, x)
DEFINE_CAST(from_i32, int32_t, x, x)
DEFINE_CAST(from_i64, int64_t, x, x)
DEFINE_CAST(from_u8, uint8_t, x, x)
DEFINE_CAST(from_u16, uint16_t, x, x)
DEFINE_CAST(from_u32, uint32_t, x, x)
DEFINE_CAST(from_u64, uint64_t, x, x)
DEFINE_CAST(from_f32, float, x, truncated(x))
DEFINE_CAST(from_f64, double, x, truncated(x))
DEFINE_CAST(from_f16, uint16_t, fl_from_half(x, FL_FLOAT16_FRACTION_BITS),
            truncated(fl_from_half(x, FL_FLOAT16_FRACTION_BITS)))
DEFINE_CAST(from_bf16, uint16_t, fl_from_half(x, FL_BFLOAT16_FRACTION_BITS),
            truncated(fl_from_half(x, FL_BFLOAT16_FRACTION_BITS)))

void fl_cast(void *out, fl_dtype out_type, const void *in, fl_dtype in_type, size_t count)
{
    static void (*const casts[FL_DTYPE_COUNT])(void *, fl_dtype, const void *, size_t) = {
        [FL_BOOL] = from_u8,   [FL_I8] = from_i8,   [FL_I16] = from_i16, [FL_I32] = from_i32,
        [FL_I64] = from_i64,   [FL_U8] = from_u8,   [FL_U16] = from_u16, [FL_U32] = from_u32,
        [FL_U64] = from_u64,   [FL_F16] = from_f16, [FL_F32] = from_f32, [FL_F64] = from_f64,
        [FL_BF16] = from_bf16,
    };
    if (in_type == FL_F32 && (out_type == FL_F16 || out_type == FL_BF16))
        fl_halves_from_floats(out, out_type == FL_BF16, in, count, fl_simd_chosen());
    else if (out_type == FL_F32 && (in_type == FL_F16 || in_type == FL_BF16))
        fl_floats_from_halves(out, in, in_type == FL_BF16, count);
    else if (in_type != out_type)
        casts[in_type](out, out_type, in, count);
    else if (count > 0)
        memcpy(out, in, count * fl_dtype_size(in_type));
}

bool fl_dtype_holds(fl_dtype dtype, double value)
{
    if (dtype == FL_ANY_DTYPE || fl_dtype_is_float(dtype))
        return true;
    if (fl_dtype_is_padded(dtype))
        return value == 0;
    uint64_t stored;
    double restored;
    fl_cast(&stored, dtype, &value, FL_F64, 1);
    fl_cast(&restored, FL_F64, &stored, dtype, 1);
    return restored == value;
}
