/* Resampling filters: which source pixels make each output pixel along one axis, and with what weights. */
#pragma once

#include "base/arena.h"
#include "formats/image.h"

typedef enum fl_interpolation {
    FL_NEAREST,
    FL_LINEAR,
    FL_CUBIC,
    FL_AREA,
    FL_LANCZOS /* Only with `antialias`. */
} fl_interpolation;

typedef struct fl_filter {
    fl_interpolation interpolation;
    bool antialias; /* Pillow's filters; otherwise OpenCV's. */
    bool is_exact;  /* Pillow's rounding too, which is slower. */
} fl_filter;

typedef struct fl_resampling {
    fl_filter filter;
    fl_extent from, to;
} fl_resampling;

/* An output's weights do not depend on which other outputs are asked for. */
typedef struct fl_axis {
    int count;             /* Of outputs. */
    int taps;              /* The most that any of them has. */
    int start, length;     /* The source pixels that they need. */
    int32_t *first, *used; /* For each output: its first tap, counted from `start`, and how many it has. */
    double *weights;       /* [tap * count + output], 0 beyond the taps used. An output's add up to 1. */
} fl_axis;

/* The axes for the part `window` of the resampled image. False when memory runs out. */
FL_NODISCARD bool fl_filter_axes(const fl_resampling *resampling, fl_box window, fl_arena *arena,
                                 fl_axis *vertical, fl_axis *horizontal);
