/* The inner loops of a warp: pixels read at evenly spaced points of a line. */
#pragma once

#include "ops/view/filter.h"

/* Positions are in fixed point. */
#define FL_POSITION_BITS 32
#define FL_ONE_PIXEL ((int64_t)1 << FL_POSITION_BITS)

typedef struct fl_grid {
    const void *data;
    int64_t height, width, channels;
    size_t pixel_size;
} fl_grid;

/* There is at least one point, and all lie within the grid. */
typedef struct fl_line {
    int64_t x, y, step_x, step_y, count;
} fl_line;

/* For elements of any type. */
void fl_sample_nearest(void *out, const fl_grid *grid, fl_line line);

/* FL_LINEAR or FL_CUBIC. Taps beyond the grid repeat its edge. */
void fl_sample_bytes(uint8_t *out, const fl_grid *grid, fl_line line, fl_interpolation interpolation);
void fl_sample_doubles(double *out, const fl_grid *grid, fl_line line, fl_interpolation interpolation);

typedef struct fl_position {
    int64_t x, y;
} fl_position;

/* For points that are not evenly spaced. It blends only bytes, and with FL_NEAREST takes any type. */
void fl_sample_scattered(uint8_t *out, const fl_grid *grid, const fl_position *points, int64_t count,
                         fl_interpolation interpolation);
