#include "ops/geometry/sampling.h"

#include "ops/kernels/variants.h"

enum {
    MAX_TAPS = 4,
    WEIGHT_BITS = 14,
    WHOLE_WEIGHT = 1 << WEIGHT_BITS
};

static inline void advance(fl_line *line)
{
    line->x += line->step_x;
    line->y += line->step_y;
    line->count--;
}

/* `moved` bytes are copied for each pixel. */
FL_TEMPLATE void copy_pixels(char *out, fl_grid grid, fl_line line, size_t pixel_size, size_t moved)
{
    size_t stride = (size_t)grid.width * pixel_size;
    const char *row = (const char *)grid.data + (size_t)(line.y >> FL_POSITION_BITS) * stride;
    if (line.step_y != 0) {
#pragma GCC unroll 4
        for (; line.count > 0; advance(&line), out += pixel_size) {
            row = (const char *)grid.data + (size_t)(line.y >> FL_POSITION_BITS) * stride;
            memcpy(out, row + (size_t)(line.x >> FL_POSITION_BITS) * pixel_size, moved);
        }
    } else if (line.step_x != FL_ONE_PIXEL) {
#pragma GCC unroll 4
        for (; line.count > 0; advance(&line), out += pixel_size)
            memcpy(out, row + (size_t)(line.x >> FL_POSITION_BITS) * pixel_size, moved);
    } else {
        memcpy(out, row + (size_t)(line.x >> FL_POSITION_BITS) * pixel_size, (size_t)line.count * pixel_size);
    }
}

/* Four bytes move faster than three, wherever another pixel follows in both images. */
static void copy_rgb(char *out, const fl_grid *grid, fl_line line)
{
    int64_t steps = line.count - 1;
    fl_line last = { line.x + steps * line.step_x, line.y + steps * line.step_y, 0, 0, 1 };
    line.count = steps;
    if (FL_MAX(line.x, last.x) >> FL_POSITION_BITS == grid->width - 1 &&
        FL_MAX(line.y, last.y) >> FL_POSITION_BITS == grid->height - 1)
        copy_pixels(out, *grid, line, 3, 3);
    else
        copy_pixels(out, *grid, line, 3, 4);
    copy_pixels(out + 3 * steps, *grid, last, 3, 3);
}

void fl_sample_nearest(void *out, const fl_grid *grid, fl_line line)
{
    if (grid->pixel_size == 1)
        copy_pixels(out, *grid, line, 1, 1);
    else if (grid->pixel_size == 3)
        copy_rgb(out, grid, line);
    else if (grid->pixel_size == 4)
        copy_pixels(out, *grid, line, 4, 4);
    else
        copy_pixels(out, *grid, line, grid->pixel_size, grid->pixel_size);
}

/* Where the taps around a position are, in elements. Returns how far past the middle pair's first it lies. */
FL_TEMPLATE uint32_t find_taps(int64_t position, int64_t length, int64_t stride, int taps, int64_t *offsets)
{
    position -= FL_ONE_PIXEL / 2;
    int64_t first = (position >> FL_POSITION_BITS) - (taps / 2 - 1);
    bool is_inside = first >= 0 && first + taps <= length;
    for (int i = 0; i < taps; i++)
        offsets[i] =
            stride * (__builtin_expect(is_inside, 1) ? first + i : FL_MIN(FL_MAX(first + i, 0), length - 1));
    return (uint32_t)position;
}

/* The cubic is Keys' with a = -1, which Pillow uses for transforms though not for resizing. */
FL_TEMPLATE void weigh(uint32_t fraction, int taps, double *weights)
{
    double t = fraction / (double)FL_ONE_PIXEL, s = 1 - t;
    if (taps == 2) {
        weights[0] = s;
        weights[1] = t;
    } else {
        weights[0] = -t * s * s;
        weights[1] = s + t * s * s;
        weights[2] = t + t * t * s;
        weights[3] = -t * t * s;
    }
}

/* The same in fixed point. They add up to WHOLE_WEIGHT, so a flat colour stays as it is. */
FL_TEMPLATE void weigh_fixed(uint32_t fraction, int taps, int32_t *weights)
{
    int32_t t = (int32_t)(fraction >> (FL_POSITION_BITS - WEIGHT_BITS)), s = WHOLE_WEIGHT - t;
    if (taps == 2) {
        weights[0] = s;
        weights[1] = t;
    } else {
        int32_t both = t * s >> WEIGHT_BITS, before = both * s >> WEIGHT_BITS, after = both - before;
        weights[0] = -before;
        weights[1] = s + before;
        weights[2] = t + after;
        weights[3] = -after;
    }
}

FL_TEMPLATE void blend_bytes(uint8_t *out, fl_grid grid, fl_line line, int taps, int64_t channels)
{
    for (; line.count > 0; advance(&line)) {
        int64_t columns[MAX_TAPS], rows[MAX_TAPS];
        int32_t across[MAX_TAPS], down[MAX_TAPS];
        weigh_fixed(find_taps(line.x, grid.width, channels, taps, columns), taps, across);
        weigh_fixed(find_taps(line.y, grid.height, grid.width * channels, taps, rows), taps, down);
        for (int64_t channel = 0; channel < channels; channel++) {
            int64_t sum = WHOLE_WEIGHT * WHOLE_WEIGHT / 2;
            for (int y = 0; y < taps; y++) {
                const uint8_t *row = (const uint8_t *)grid.data + rows[y] + channel;
                int32_t part = 0;
                for (int x = 0; x < taps; x++)
                    part += row[columns[x]] * across[x];
                sum += (int64_t)part * down[y];
            }
            sum >>= 2 * WEIGHT_BITS;
            *out++ = (uint8_t)(taps == 2 ? sum : FL_MIN(FL_MAX(sum, 0), UINT8_MAX));
        }
    }
}

void fl_sample_bytes(uint8_t *out, const fl_grid *grid, fl_line line, fl_interpolation interpolation)
{
    if (interpolation == FL_LINEAR && grid->channels == FL_RGB_CHANNELS)
        blend_bytes(out, *grid, line, 2, FL_RGB_CHANNELS);
    else if (interpolation == FL_LINEAR)
        blend_bytes(out, *grid, line, 2, grid->channels);
    else if (grid->channels == FL_RGB_CHANNELS)
        blend_bytes(out, *grid, line, MAX_TAPS, FL_RGB_CHANNELS);
    else
        blend_bytes(out, *grid, line, MAX_TAPS, grid->channels);
}

/* One tap is the nearest pixel, whose size is then `channels`. */
FL_TEMPLATE void sample_each(uint8_t *out, fl_grid grid, const fl_position *points, int64_t count, int taps,
                             int64_t channels)
{
    for (const fl_position *point = points; point < points + count; point++, out += channels) {
        int64_t nearest = (point->y >> FL_POSITION_BITS) * grid.width + (point->x >> FL_POSITION_BITS);
        if (taps == 1)
            memcpy(out, (const uint8_t *)grid.data + nearest * channels, (size_t)channels);
        else
            blend_bytes(out, grid, (fl_line){ point->x, point->y, .count = 1 }, taps, channels);
    }
}

void fl_sample_scattered(uint8_t *out, const fl_grid *grid, const fl_position *points, int64_t count,
                         fl_interpolation interpolation)
{
    if (interpolation == FL_NEAREST && grid->pixel_size == 1)
        sample_each(out, *grid, points, count, 1, 1);
    else if (interpolation == FL_NEAREST)
        sample_each(out, *grid, points, count, 1, (int64_t)grid->pixel_size);
    else if (interpolation == FL_LINEAR && grid->channels == FL_RGB_CHANNELS)
        sample_each(out, *grid, points, count, 2, FL_RGB_CHANNELS);
    else if (interpolation == FL_LINEAR)
        sample_each(out, *grid, points, count, 2, grid->channels);
    else
        sample_each(out, *grid, points, count, MAX_TAPS, grid->channels);
}

FL_TEMPLATE void blend_doubles(double *out, fl_grid grid, fl_line line, int taps)
{
    for (; line.count > 0; advance(&line)) {
        int64_t columns[MAX_TAPS], rows[MAX_TAPS];
        double across[MAX_TAPS], down[MAX_TAPS];
        weigh(find_taps(line.x, grid.width, grid.channels, taps, columns), taps, across);
        weigh(find_taps(line.y, grid.height, grid.width * grid.channels, taps, rows), taps, down);
        for (int64_t channel = 0; channel < grid.channels; channel++) {
            double sum = 0;
            for (int y = 0; y < taps; y++)
                for (int x = 0; x < taps; x++)
                    sum +=
                        ((const double *)grid.data)[rows[y] + columns[x] + channel] * (across[x] * down[y]);
            *out++ = sum;
        }
    }
}

void fl_sample_doubles(double *out, const fl_grid *grid, fl_line line, fl_interpolation interpolation)
{
    if (interpolation == FL_LINEAR)
        blend_doubles(out, *grid, line, 2);
    else
        blend_doubles(out, *grid, line, MAX_TAPS);
}
