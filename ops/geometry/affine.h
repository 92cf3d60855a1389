/* Affine maps of the plane. x runs right and y down, and pixel (0, 0) covers the square from 0 to 1. */
#pragma once

typedef struct fl_point {
    double x, y;
} fl_point;

/* (x, y) goes to (xx x + xy y + x0, yx x + yy y + y0). */
typedef struct fl_affine {
    double xx, xy, x0, yx, yy, y0;
} fl_affine;

/* The arguments of torchvision's affine(). Its rotate() turns the other way, so negate the angle for that. */
typedef struct fl_motion {
    double angle;       /* In degrees, clockwise. */
    fl_point translate; /* In pixels. */
    double scale;       /* Above 0. */
    fl_point shear;     /* In degrees, between -90 and 90. */
    fl_point centre;    /* The point that only `translate` moves. An image's middle is half its size. */
} fl_motion;

/* The map from each point of the moved image back to its source, as fl_warp() takes it. */
fl_affine fl_motion_inverse(const fl_motion *motion);

fl_affine fl_affine_invert(const fl_affine *map);

/* One map after the other. */
fl_affine fl_affine_then(const fl_affine *first, const fl_affine *second);

static inline fl_point fl_affine_apply(const fl_affine *map, fl_point point)
{
    return (fl_point){ map->xx * point.x + map->xy * point.y + map->x0,
                       map->yx * point.x + map->yy * point.y + map->y0 };
}

/* The arc tangent in degrees, for turning a shear factor into fl_motion's angle. */
double fl_slope_degrees(double slope);
