#include <math.h>

#include "base/numbers.h"
#include "ops/array/constants.h"
#include "ops/checks.h"
#include "ops/view/amend.h"

typedef struct clip_params {
    const char *min, *max;
} clip_params;

typedef struct clip {
    fl_constant low, high;
} clip;

static double real_of(const fl_constant *bound)
{
    double real;
    fl_cast(&real, FL_F64, &bound->as, bound->dtype, 1);
    return real;
}

/* A bound beyond an integer type's range becomes the end of that range. */
static void store_bound(void *out, fl_dtype dtype, const fl_constant *bound)
{
    if (fl_constant_fits(bound, dtype)) {
        fl_cast(out, dtype, &bound->as, bound->dtype, 1);
        return;
    }
    bool is_signed = dtype >= FL_I8 && dtype <= FL_I64;
    uint64_t most = 0;
    for (size_t bit = is_signed; bit < 8 * fl_dtype_size(dtype); bit++)
        most = most << 1 | 1;
    uint64_t end = real_of(bound) > 0 ? most : is_signed ? ~most : 0;
    fl_cast(out, dtype, &end, FL_U64, 1);
}

static fl_status check_type(const clip *self, const fl_type *type, fl_error *err)
{
    double low = real_of(&self->low), high = real_of(&self->high);
    if ((type->dtype == FL_BOOL || fl_dtype_is_integer(type->dtype)) &&
        (low != floor(low) || high != floor(high)))
        return fl_fail(err, FL_ERR_DATA,
                       "%s needs whole numbers as bounds; round them, or add type_cast before it",
                       fl_dtype_name(type->dtype));
    return fl_check_numbers(type, err);
}

static fl_status clip_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const clip_params *p = params;
    clip *self = binding->own;
    if (!p->min && !p->max)
        return fl_fail(err, FL_ERR_JOB, "it has no bounds; give `min`, `max` or both");
    *self = (clip){ fl_constant_of(p->min ? p->min : "-inf"), fl_constant_of(p->max ? p->max : "inf") };
    if (self->low.dtype == FL_STRING || self->high.dtype == FL_STRING ||
        !(real_of(&self->low) <= real_of(&self->high)))
        return fl_fail(err, FL_ERR_JOB,
                       "the bounds are '%s' and '%s'; give numbers, with `min` at most `max`", self->low.text,
                       self->high.text);
    fl_bind_elements(binding, binding->in.columns->type.dtype);
    return fl_at_planning(check_type(self, &binding->in.columns->type, err));
}

/* NaN fails both comparisons, and so stays. */
#define DEFINE_CLIP(name, Item)                                                                              \
    static void name(void *out, const void *in, size_t count, fl_dtype dtype, const clip *self)              \
    {                                                                                                        \
        typedef Item item;                                                                                   \
        item bounds[2];                                                                                      \
        store_bound(&bounds[0], dtype, &self->low);                                                          \
        store_bound(&bounds[1], dtype, &self->high);                                                         \
        const item low = bounds[0], high = bounds[1];                                                        \
        for (size_t i = 0; i < count; i++) {                                                                 \
            item raised = FL_MAX(low, ((const item *)in)[i]);                                                \
            ((item *)out)[i] = FL_MIN(high, raised);                                                         \
        }                                                                                                    \
    }

DEFINE_CLIP(clip_i8, int8_t)
DEFINE_CLIP(clip_i16, int16_t)
DEFINE_CLIP(clip_i32, int32_t)
DEFINE_CLIP(clip_i64, int64_t)
DEFINE_CLIP(clip_u8, uint8_t)
DEFINE_CLIP(clip_u16, uint16_t)
DEFINE_CLIP(clip_u32, uint32_t)
DEFINE_CLIP(clip_u64, uint64_t)
DEFINE_CLIP(clip_f32, float)
DEFINE_CLIP(clip_f64, double)

static void clip_halves(void *out, const void *in, size_t count, fl_dtype dtype, const clip *self)
{
    clip rounded = { { .dtype = dtype }, { .dtype = dtype } };
    store_bound(&rounded.low.as, dtype, &self->low);
    store_bound(&rounded.high.as, dtype, &self->high);
    float wide[1024];
    for (size_t done = 0; done < count; done += FL_COUNT_OF(wide)) {
        size_t length = FL_MIN(count - done, FL_COUNT_OF(wide));
        fl_cast(wide, FL_F32, (const uint16_t *)in + done, dtype, length);
        clip_f32(wide, wide, length, FL_F32, &rounded);
        fl_cast((uint16_t *)out + done, dtype, wide, FL_F32, length);
    }
}

static void convert(const fl_value_map *map, int channel, void *out, const void *in, fl_dtype in_type,
                    size_t count)
{
    static void (*const clips[FL_DTYPE_COUNT])(void *, const void *, size_t, fl_dtype, const clip *) = {
        [FL_BOOL] = clip_u8,     [FL_I8] = clip_i8,      [FL_I16] = clip_i16, [FL_I32] = clip_i32,
        [FL_I64] = clip_i64,     [FL_U8] = clip_u8,      [FL_U16] = clip_u16, [FL_U32] = clip_u32,
        [FL_U64] = clip_u64,     [FL_F16] = clip_halves, [FL_F32] = clip_f32, [FL_F64] = clip_f64,
        [FL_BF16] = clip_halves,
    };
    clips[in_type](out, in, count, in_type, map->state);
}

static fl_status clip_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    fl_value_map map = { .dtype = in->type.dtype, .channels = 1, .state = state, .convert = convert };
    fl_status status = check_type(state, &in->type, &context->error);
    return status == FL_OK ? fl_view_map(in, &map, out, context) : status;
}

const fl_def fl_op_clip = {
    .name = "clip",
    .summary = "Limit numbers to a range, keeping their type. NaN stays NaN.",
    .matches = "np.clip, exactly",
    .version = 1,
    .keeps_shapes = true,
    .params =
        (const fl_param[]){
            FL_PARAM(TEXT, clip_params, min, .help = "The least number kept; by default there is no bound."),
            FL_PARAM(TEXT, clip_params, max,
                     .help = "The greatest number kept; by default there is no bound."),
            { 0 },
        },
    .state_size = sizeof(clip),
    .bind = clip_bind,
    .apply = clip_apply,
    .amends = FL_AMENDS_TABLE,
    .general = true,
};
