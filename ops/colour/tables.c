/* The adjustments that come down to a table of 256 values, which joins the image's view. */
#include <math.h>

#include "base/numbers.h"
#include "ops/colour/adjust.h"
#include "ops/colour/floats.h"
#include "ops/kernels/colour.h"
#include "ops/kernels/kernels.h"
#include "ops/view/amend.h"

enum {
    LEVELS = FL_TABLE_LENGTH
};

static void look_up(const fl_value_map *map, int channel, void *out, const void *in, fl_dtype in_type,
                    size_t count)
{
    const uint8_t *table = (const uint8_t *)map->state + channel * LEVELS;
    fl_kernels()->look_up(out, in, count, &(fl_lookup){ 1, table, table }, false);
}

static fl_status apply_tables(const fl_tensor *in, const void *tables, int channels, fl_tensor *out,
                              fl_context *context)
{
    return fl_view_map(in, &(fl_value_map){ FL_U8, channels, 2, tables, look_up }, out, context);
}

static fl_status blend_with_level(const fl_tensor *in, int level, double factor, fl_tensor *out,
                                  fl_context *context)
{
    uint8_t table[LEVELS];
    for (int value = 0; value < LEVELS; value++)
        table[value] = fl_blend_levels(level, value, (float)factor);
    return apply_tables(in, table, 1, out, context);
}

fl_status fl_adjust_brightness(const fl_tensor *in, double amount, fl_tensor *out, fl_context *context)
{
    if (in->type.dtype == FL_F32)
        return fl_float_brightness(in, amount, out, context);
    return blend_with_level(in, 0, amount, out, context);
}

static int mean_grey(const fl_tensor *image)
{
    const uint8_t *pixels = image->data;
    size_t count = (size_t)(image->type.shape[0] * image->type.shape[1]);
    uint64_t sum = 0;
    if (fl_channels_of(&image->type) == 1) {
        for (size_t i = 0; i < count; i++)
            sum += pixels[i];
    } else {
        for (size_t done = 0; done < count; done += FL_MOST_SUMMED)
            sum += fl_colour_kernels_chosen()->sum_grey(pixels + done * FL_RGB_CHANNELS,
                                                        FL_MIN(count - done, FL_MOST_SUMMED));
    }
    return (int)lround((double)sum / (double)count);
}

fl_status fl_adjust_contrast(const fl_tensor *in, double amount, fl_tensor *out, fl_context *context)
{
    if (in->type.dtype == FL_F32)
        return fl_float_contrast(in, amount, out, context);
    fl_tensor image = *in;
    fl_status status = fl_view_settle(&image, context);
    return status == FL_OK ? blend_with_level(&image, mean_grey(&image), amount, out, context) : status;
}

fl_status fl_posterize(const fl_tensor *in, int bits, fl_tensor *out, fl_context *context)
{
    uint8_t table[LEVELS];
    for (int value = 0; value < LEVELS; value++)
        table[value] = (uint8_t)(value & 0xff00 >> bits);
    return apply_tables(in, table, 1, out, context);
}

fl_status fl_solarize(const fl_tensor *in, int low, int high, fl_tensor *out, fl_context *context)
{
    uint8_t table[LEVELS];
    for (int value = 0; value < LEVELS; value++)
        table[value] = (uint8_t)(value >= low && value <= high ? UINT8_MAX - value : value);
    return apply_tables(in, table, 1, out, context);
}

fl_status fl_lift_shadows(const fl_tensor *in, int added, fl_tensor *out, fl_context *context)
{
    uint8_t table[LEVELS];
    for (int value = 0; value < LEVELS; value++)
        table[value] = (uint8_t)(value < LEVELS / 2 ? value + added : value);
    return apply_tables(in, table, 1, out, context);
}

/* Fill in one channel's table, which starts as the identity. It may change `counts`. */
typedef void table_maker(uint8_t *table, int64_t *counts, const fl_outliers *outliers);

static fl_status apply_by_histogram(fl_tensor image, table_maker *make, const fl_outliers *outliers,
                                    fl_tensor *out, fl_context *context)
{
    fl_status status = fl_view_settle(&image, context);
    if (status != FL_OK)
        return status;
    /* Neighbours are often equal. Counting them apart keeps each from waiting for the last one's store. */
    enum {
        LANES = 2 * FL_RGB_CHANNELS
    };
    uint32_t lanes[LANES][LEVELS] = { 0 };
    const uint8_t *values = image.data;
    size_t size = fl_type_bytes(&image.type), done = 0;
    for (; done + LANES <= size; done += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane][values[done + lane]]++;
    for (; done < size; done++)
        lanes[done % LANES][values[done]]++;

    int channels = (int)fl_channels_of(&image.type);
    uint8_t tables[FL_RGB_CHANNELS][LEVELS];
    for (int channel = 0; channel < channels; channel++) {
        int64_t counts[LEVELS] = { 0 };
        for (int lane = channel; lane < LANES; lane += channels)
            for (int value = 0; value < LEVELS; value++)
                counts[value] += lanes[lane][value];
        for (int value = 0; value < LEVELS; value++)
            tables[channel][value] = (uint8_t)value;
        make(tables[channel], counts, outliers);
    }
    return apply_tables(&image, tables, channels, out, context);
}

static int64_t total_of(const int64_t *counts)
{
    int64_t total = 0;
    for (int value = 0; value < LEVELS; value++)
        total += counts[value];
    return total;
}

/* The first value that is left once `skipped` pixels are taken from one end; `step` leads away from it. */
static int first_after(const int64_t *counts, int64_t skipped, int step)
{
    int value = step > 0 ? 0 : UINT8_MAX;
    for (int left = UINT8_MAX; left > 0 && (skipped -= counts[value]) >= 0; left--)
        value += step;
    return value;
}

/* The lowest value becomes 0, and each other one the share of the rest that is not above it. */
static void make_cumulative(uint8_t *table, int64_t *counts, const fl_outliers *outliers)
{
    int lowest = first_after(counts, 0, 1);
    int64_t rest = total_of(counts) - counts[lowest], sum = -counts[lowest];
    for (int value = lowest; value < LEVELS && rest > 0; value++)
        table[value] = (uint8_t)lrintf((float)(sum += counts[value]) * (UINT8_MAX / (float)rest));
}

static void make_flat(uint8_t *table, int64_t *counts, const fl_outliers *outliers)
{
    int64_t per_level = (total_of(counts) - counts[first_after(counts, 0, -1)]) / UINT8_MAX;
    int64_t below = per_level / 2;
    for (int value = 0; value < LEVELS && per_level > 0; below += counts[value++])
        table[value] = (uint8_t)FL_MIN(below / per_level, UINT8_MAX);
}

fl_status fl_equalize_as_opencv(const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    return apply_by_histogram(*in, make_cumulative, NULL, out, context);
}

fl_status fl_equalize(const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    return apply_by_histogram(*in, make_flat, NULL, out, context);
}

static void make_stretched(uint8_t *table, int64_t *counts, const fl_outliers *outliers)
{
    for (int i = 0; i < outliers->ignore.count; i++)
        counts[outliers->ignore.values[i]] = 0;
    int64_t cut = (int64_t)((double)total_of(counts) * outliers->cutoff) / 100;
    int low = first_after(counts, cut, 1), high = first_after(counts, cut, -1);
    if (high <= low)
        return;
    double scale = (double)UINT8_MAX / (high - low);
    for (int value = 0; value < LEVELS; value++) {
        int stretched = (int)(value * scale - low * scale);
        table[value] = (uint8_t)FL_MIN(FL_MAX(stretched, 0), UINT8_MAX);
    }
}

fl_status fl_auto_contrast(const fl_tensor *in, const fl_outliers *outliers, fl_tensor *out,
                           fl_context *context)
{
    return apply_by_histogram(*in, make_stretched, outliers, out, context);
}
