#include "ops/view/resample_wide.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

/* A copy of bytes, so that a mask of 64-bit labels comes through whole. */
static void pick_nearest(char *out, const char *in, size_t stride, size_t pixel_size, const fl_axis *vertical,
                         const fl_axis *horizontal)
{
    for (int y = 0; y < vertical->count; y++) {
        const char *row = in + (size_t)(vertical->start + vertical->first[y]) * stride;
        for (int x = 0; x < horizontal->count; x++, out += pixel_size)
            memcpy(out, row + (size_t)(horizontal->start + horizontal->first[x]) * pixel_size, pixel_size);
    }
}

/* Zero weights are left out, or an infinity would turn its neighbours into NaN. */
static inline void accumulate(double *restrict sums, const double *values, size_t count, double weight)
{
    for (size_t i = 0; weight != 0 && i < count; i++)
        sums[i] += values[i] * weight;
}

static void blend_across(double *out, const double *row, size_t channels, const fl_axis *axis)
{
    memset(out, 0, (size_t)axis->count * channels * sizeof *out);
    for (int x = 0; x < axis->count; x++)
        for (int tap = 0; tap < axis->used[x]; tap++)
            accumulate(out + (size_t)x * channels,
                       row + (size_t)(axis->start + axis->first[x] + tap) * channels, channels,
                       axis->weights[(size_t)tap * axis->count + x]);
}

static void round_into_range(double *values, size_t count, fl_dtype dtype)
{
    bool is_signed = dtype >= FL_I8 && dtype <= FL_I64;
    double limit = ldexp(1, dtype == FL_BOOL ? 1 : 8 * (int)fl_dtype_size(dtype) - is_signed);
    double least = is_signed ? -limit : 0, most = floor(nextafter(limit, 0));
    for (size_t i = 0; i < count; i++)
        values[i] = rint(FL_MIN(FL_MAX(values[i], least), most));
}

void fl_store_rounded(void *out, fl_dtype dtype, double *values, size_t count)
{
    if (!fl_dtype_is_float(dtype))
        round_into_range(values, count, dtype);
    fl_cast(out, dtype, values, FL_F64, count);
}

fl_status fl_resample_wide(const fl_tensor *in, const fl_resampling *resampling, fl_tensor *out,
                           fl_context *context)
{
    fl_axis vertical, horizontal;
    fl_box whole = { 0, 0, resampling->to.height, resampling->to.width };
    if (!fl_filter_axes(resampling, whole, &context->scratch, &vertical, &horizontal))
        return fl_fail_memory(&context->error);
    fl_dtype dtype = in->type.dtype;
    size_t channels = in->type.rank == 3 ? (size_t)in->type.shape[2] : 1, item_size = fl_dtype_size(dtype);
    size_t in_count = (size_t)resampling->from.width * channels, out_count = (size_t)whole.width * channels;
    if (resampling->filter.interpolation == FL_NEAREST) {
        pick_nearest(out->data, in->data, in_count * item_size, channels * item_size, &vertical, &horizontal);
        return FL_OK;
    }

    double *row = fl_arena_alloc(&context->scratch, FL_MAX(in_count, out_count) * sizeof *row);
    double *ring = fl_arena_alloc(&context->scratch, (size_t)vertical.taps * out_count * sizeof *ring);
    if (!row || !ring)
        return fl_fail_memory(&context->error);
    for (int y = 0, next = 0; y < vertical.count; y++) {
        int first = vertical.first[y];
        for (next = FL_MAX(next, first); next < first + vertical.used[y]; next++) {
            const char *source =
                (const char *)in->data + (size_t)(vertical.start + next) * in_count * item_size;
            fl_cast(row, FL_F64, source, dtype, in_count);
            blend_across(ring + (size_t)(next % vertical.taps) * out_count, row, channels, &horizontal);
        }
        memset(row, 0, out_count * sizeof *row);
        for (int tap = 0; tap < vertical.used[y]; tap++)
            accumulate(row, ring + (size_t)((first + tap) % vertical.taps) * out_count, out_count,
                       vertical.weights[(size_t)tap * vertical.count + y]);
        fl_store_rounded((char *)out->data + (size_t)y * out_count * item_size, dtype, row, out_count);
    }
    return FL_OK;
}
