#include "ops/geometry/projection.h"

static fl_point between(fl_point from, fl_point to)
{
    return (fl_point){ to.x - from.x, to.y - from.y };
}

static double cross(fl_point a, fl_point b)
{
    return a.x * b.y - a.y * b.x;
}

bool fl_projection_onto(fl_point far, const fl_point corners[4], fl_projection *out)
{
    for (int i = 0; i < 4; i++)
        if (cross(between(corners[i], corners[(i + 1) % 4]), between(corners[i], corners[(i + 3) % 4])) <= 0)
            return false;
    /* The depths at the top right and the bottom left, where the top left has 1. */
    fl_point up = between(corners[2], corners[1]), back = between(corners[2], corners[3]),
             diagonal = between(corners[2], corners[0]);
    double right = cross(diagonal, back) / cross(up, back), bottom = cross(up, diagonal) / cross(up, back);
    fl_point origin = corners[0];
    *out = (fl_projection){ {
        { (right * corners[1].x - origin.x) / far.x, (bottom * corners[3].x - origin.x) / far.y, origin.x },
        { (right * corners[1].y - origin.y) / far.x, (bottom * corners[3].y - origin.y) / far.y, origin.y },
        { (right - 1) / far.x, (bottom - 1) / far.y, 1 },
    } };
    return true;
}

/* The adjugate, since any multiple of the inverse is the same map. */
fl_projection fl_projection_invert(const fl_projection *map)
{
    fl_projection inverse;
    for (int row = 0; row < 3; row++) {
        const double *next = map->rows[(row + 1) % 3], *last = map->rows[(row + 2) % 3];
        for (int column = 0; column < 3; column++)
            inverse.rows[column][row] = next[(column + 1) % 3] * last[(column + 2) % 3] -
                                        next[(column + 2) % 3] * last[(column + 1) % 3];
    }
    return inverse;
}
