/* Projective maps of the plane, in the coordinates of affine.h. */
#pragma once

#include <stdbool.h>

#include "ops/geometry/affine.h"

/* It takes (x, y, 1) to a multiple of (x', y', 1). */
typedef struct fl_projection {
    double rows[3][3];
} fl_projection;

/*
 * The map that takes the corners of the rectangle from (0, 0) to `far` to `corners`, which go clockwise from
 * the top left. False unless those are convex, since the horizon would otherwise run through the rectangle.
 */
bool fl_projection_onto(fl_point far, const fl_point corners[4], fl_projection *out);

fl_projection fl_projection_invert(const fl_projection *map);

/* The third of the numbers that it makes of a point, which is 0 on the horizon. */
static inline double fl_projection_depth(const fl_projection *map, fl_point point)
{
    return map->rows[2][0] * point.x + map->rows[2][1] * point.y + map->rows[2][2];
}

static inline fl_point fl_projection_apply(const fl_projection *map, fl_point point)
{
    const double *across = map->rows[0], *down = map->rows[1], depth = fl_projection_depth(map, point);
    return (fl_point){ (across[0] * point.x + across[1] * point.y + across[2]) / depth,
                       (down[0] * point.x + down[1] * point.y + down[2]) / depth };
}
