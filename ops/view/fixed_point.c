#include "ops/view/fixed_point.h"

#include <string.h>

#include "base/numbers.h"

enum {
    /*
     * Kept between the passes, with no clamping. That leaves the result so near the exact one that it is
     * within one level of either library's, however they round.
     */
    FRACTION_BITS = 6,
    /* Beyond this reduction the weights are too small for FL_WEIGHT_BITS alone. */
    MOST_COARSE_REDUCTION = 16
};

/*
 * Pillow rounds and clamps between the passes, and a curve with negative lobes amplifies any difference
 * there. The only way to stay within one level is to do the same, with all 22 bits of Pillow's weights.
 */
static bool needs_low_bits(const fl_resampling *resampling)
{
    fl_filter filter = resampling->filter;
    bool averages_all =
        filter.interpolation != FL_NEAREST && (filter.antialias || filter.interpolation == FL_AREA);
    return averages_all &&
           (filter.is_exact || filter.interpolation == FL_CUBIC || filter.interpolation == FL_LANCZOS ||
            resampling->from.height > MOST_COARSE_REDUCTION * resampling->to.height ||
            resampling->from.width > MOST_COARSE_REDUCTION * resampling->to.width);
}

static void round_finely(int16_t (*high)[2], int16_t (*low)[2], size_t outputs, const fl_axis *axis)
{
    for (int tap = 0; tap < axis->taps; tap++) {
        for (int i = 0; i < axis->count; i++) {
            double scaled =
                axis->weights[(size_t)tap * axis->count + i] * (1 << (FL_WEIGHT_BITS + FL_LOW_WEIGHT_BITS));
            int32_t weight = (int32_t)(scaled + (scaled < 0 ? -0.5 : 0.5));
            size_t at = (size_t)(tap / 2) * outputs + i;
            high[at][tap % 2] = (int16_t)(weight >> FL_LOW_WEIGHT_BITS);
            low[at][tap % 2] = (int16_t)(weight & ((1 << FL_LOW_WEIGHT_BITS) - 1));
        }
    }
}

/* Adding 1 first makes the truncation a floor, for the slightly negative sums of a cubic too. */
static inline int32_t rounded_sum(double sum)
{
    return (int32_t)((sum + 1) * (1 << FL_WEIGHT_BITS) + 0.5);
}

/* Rounding the running sum, not each weight, keeps the total at exactly 1, so that flat areas stay flat. */
static void round_coarsely(int16_t (*high)[2], size_t outputs, int pairs, const fl_axis *axis,
                           double *restrict sums)
{
    int count = axis->count;
    for (int pair = 0; pair < pairs; pair++, high += outputs) {
        const double *even = axis->weights + (size_t)(2 * pair) * count;
        bool has_odd = 2 * pair + 1 < axis->taps;
        const double *odd = has_odd ? even + count : even;
        for (int i = 0; i < count; i++) {
            double before = sums[i], between = before + even[i], after = between + odd[i] * has_odd;
            high[i][0] = (int16_t)(rounded_sum(between) - rounded_sum(before));
            high[i][1] = (int16_t)(rounded_sum(after) - rounded_sum(between));
            sums[i] = after;
        }
    }
}

static void reverse_outputs(int16_t (*weights)[2], size_t outputs, int pairs, int count)
{
    for (int pair = 0; weights && pair < pairs; pair++, weights += outputs) {
        for (int left = 0, right = count - 1; left < right; left++, right--) {
            int16_t kept[2];
            memcpy(kept, weights[left], sizeof kept);
            memcpy(weights[left], weights[right], sizeof kept);
            memcpy(weights[right], kept, sizeof kept);
        }
    }
}

static bool quantize(const fl_axis *axis, bool with_low_bits, bool reversed, fl_arena *arena, fl_weights *out)
{
    int pairs = (axis->taps + 1) / 2;
    size_t outputs = fl_round_up((size_t)axis->count, FL_TAPS_PADDING), entries = outputs * (size_t)pairs;
    size_t size = entries * sizeof *out->high * (with_low_bits ? 2 : 1);
    int16_t(*high)[2] = fl_arena_alloc(arena, size);
    double *sums = fl_arena_new(arena, (size_t)axis->count, sizeof *sums);
    if (!high || !sums)
        return false;
    memset(high, 0, size);
    int16_t(*low)[2] = with_low_bits ? high + entries : NULL;
    if (with_low_bits)
        round_finely(high, low, outputs, axis);
    else
        round_coarsely(high, outputs, pairs, axis, sums);
    if (reversed) {
        reverse_outputs(high, outputs, pairs, axis->count);
        reverse_outputs(low, outputs, pairs, axis->count);
    }
    int shift = FL_WEIGHT_BITS + (with_low_bits ? FL_LOW_WEIGHT_BITS : 0);
    *out = (fl_weights){ pairs, shift, outputs, high, low };
    return true;
}

static bool locate_taps(const fl_axis *axis, int channels, bool mirrored, fl_arena *arena, fl_taps *taps)
{
    size_t outputs = taps->weights.outputs, count = (size_t)axis->count;
    int32_t *offsets = fl_arena_alloc(arena, outputs * sizeof *offsets);
    uint32_t *picks = fl_arena_alloc(arena, outputs * sizeof *picks);
    int32_t *group_offsets = fl_arena_alloc(arena, outputs / FL_TAPS_GROUP * sizeof *group_offsets);
    if (!offsets || !picks || !group_offsets)
        return false;
    for (size_t i = 0; i < count; i++)
        offsets[i] = axis->first[mirrored ? count - 1 - i : i] * channels;
    for (size_t i = count; i < outputs; i++)
        offsets[i] = offsets[count - 1];
    int widest = 0;
    for (size_t group = 0; group < outputs; group += FL_TAPS_GROUP) {
        int32_t head = offsets[group], tail = offsets[group + FL_TAPS_GROUP - 1], least = FL_MIN(head, tail);
        group_offsets[group / FL_TAPS_GROUP] = least;
        widest = FL_MAX(widest, FL_MAX(head, tail) - least);
        for (size_t i = group; i < group + FL_TAPS_GROUP; i++)
            picks[i] = (uint32_t)(offsets[i] - least) | (uint32_t)(offsets[i] - least + channels) << 16;
    }
    *taps = (fl_taps){ taps->weights, channels, offsets, group_offsets, picks, widest + 2 * channels };
    return true;
}

bool fl_fixed_filter_build(const fl_resampling *resampling, fl_box window, int channels, bool mirrored,
                           fl_arena *arena, fl_fixed_filter *out)
{
    bool with_low_bits = needs_low_bits(resampling);
    if (!fl_filter_axes(resampling, window, arena, &out->vertical, &out->horizontal) ||
        !quantize(&out->horizontal, with_low_bits, mirrored, arena, &out->across.weights) ||
        !quantize(&out->vertical, with_low_bits, false, arena, &out->down))
        return false;
    if (!with_low_bits) {
        out->across.weights.shift -= FRACTION_BITS;
        out->down.shift += FRACTION_BITS;
    }
    return locate_taps(&out->horizontal, channels, mirrored, arena, &out->across);
}
