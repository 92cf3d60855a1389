#include "ops/array/margins.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

void fl_margin_repeat(const fl_margin *margin, fl_pad_mode mode)
{
    int axis = margin->axis;
    int64_t width = margin->outside.shape[axis], size = margin->inside.shape[axis];
    bool stays = mode == FL_PAD_EDGE || size == 1;
    int64_t skipped = mode == FL_PAD_REFLECT && !stays, run = stays ? width : size - skipped;
    /* Each run crosses the array once: away from this edge, or back towards it. */
    for (int64_t done = 0; done < width; done += run) {
        bool returns = !stays && (mode == FL_PAD_WRAP || done / run % 2);
        fl_strided from = fl_strided_part(margin->inside, axis, returns ? run - 1 : skipped, 1);
        from.strides[axis] *= stays ? 0 : returns ? -1 : 1;
        fl_strided_copy(fl_strided_part(margin->outside, axis, done, FL_MIN(run, width - done)), from);
    }
}

static int64_t line_count(const fl_margin *margin)
{
    int64_t count = 1;
    for (int i = 0; i < margin->inside.rank; i++)
        count *= i == margin->axis ? 1 : margin->inside.shape[i];
    return count;
}

/* One of the one-dimensional runs along `axis`. */
static fl_strided line_of(const fl_strided *array, int axis, int64_t number)
{
    fl_strided starts = fl_strided_part(*array, axis, 0, 1);
    return (fl_strided){
        fl_strided_at(&starts, number), 1, array->item_size, { array->shape[axis] }, { array->strides[axis] }
    };
}

static double rise_of(const fl_margin *margin, int64_t line, double end_value)
{
    double edge;
    fl_cast(&edge, FL_F64, line_of(&margin->inside, margin->axis, line).data, margin->dtype, 1);
    return edge - end_value;
}

void fl_margin_ramp(const fl_margin *margin, double end_value)
{
    int64_t lines = line_count(margin), width = margin->outside.shape[margin->axis];
    /* np.linspace divides last if any of its lines is flat, and that decides which way integers fall. */
    bool any_flat = false;
    for (int64_t line = 0; line < lines && !any_flat; line++)
        any_flat = rise_of(margin, line, end_value) / (double)width == 0;
    for (int64_t line = 0; line < lines; line++) {
        double rise = rise_of(margin, line, end_value);
        fl_strided to = line_of(&margin->outside, margin->axis, line);
        for (int64_t i = 0; i < width; i++) {
            double steps = (double)(width - 1 - i);
            double value =
                (any_flat ? steps / (double)width * rise : steps * (rise / (double)width)) + end_value;
            if (fl_dtype_is_integer(margin->dtype))
                value = floor(value);
            fl_cast(to.data + i * to.strides[0], margin->dtype, &value, FL_F64, 1);
        }
    }
}

/* Every element type fits one of these without loss. */
typedef union wide {
    int64_t integer;
    uint64_t large;
    double real;
} wide;

static bool is_less(wide a, wide b, fl_dtype dtype)
{
    return dtype == FL_F64 ? a.real < b.real : dtype == FL_U64 ? a.large < b.large : a.integer < b.integer;
}

static int compare_reals(const void *a, const void *b)
{
    return is_less(*(const wide *)b, *(const wide *)a, FL_F64) -
           is_less(*(const wide *)a, *(const wide *)b, FL_F64);
}

static wide statistic(wide *values, size_t count, fl_dtype dtype, fl_pad_mode mode)
{
    for (size_t i = 0; dtype == FL_F64 && i < count; i++)
        if (isnan(values[i].real))
            return values[i];
    if (mode == FL_PAD_MEDIAN) {
        qsort(values, count, sizeof *values, compare_reals);
        values += (count - 1) / 2;
        count = 2 - count % 2;
    }
    bool averages = mode >= FL_PAD_MEAN;
    wide result = values[0];
    for (size_t i = 1; i < count; i++) {
        if (averages)
            result.real += values[i].real;
        else if (mode == FL_PAD_MAXIMUM ? is_less(result, values[i], dtype)
                                        : is_less(values[i], result, dtype))
            result = values[i];
    }
    if (averages)
        result.real /= (double)count;
    return result;
}

fl_status fl_margin_summarise(const fl_margin *margin, fl_pad_mode mode, fl_context *context)
{
    fl_dtype dtype = margin->dtype;
    fl_dtype wide_type = mode >= FL_PAD_MEAN || fl_dtype_is_float(dtype) ? FL_F64
                         : dtype == FL_U64                               ? FL_U64
                                                                         : FL_I64;
    size_t count = (size_t)margin->inside.shape[margin->axis], size = margin->inside.item_size;
    fl_strided gathered = {
        fl_arena_alloc(&context->scratch, count * size), 1, size, { (int64_t)count }, { (int64_t)size }
    };
    wide *values = fl_arena_alloc(&context->scratch, count * sizeof *values);
    if (!gathered.data || !values)
        return fl_fail_memory(&context->error);
    for (int64_t line = 0, lines = line_count(margin); line < lines; line++) {
        fl_strided_copy(gathered, line_of(&margin->inside, margin->axis, line));
        fl_cast(values, wide_type, gathered.data, dtype, count);
        wide result = statistic(values, count, wide_type, mode);
        if (wide_type == FL_F64 && fl_dtype_is_integer(dtype))
            result.real = rint(result.real);
        fl_cast(gathered.data, dtype, &result, wide_type, 1);
        fl_strided_fill(line_of(&margin->outside, margin->axis, line), gathered.data);
    }
    return FL_OK;
}
