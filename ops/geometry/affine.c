#include "ops/geometry/affine.h"

#include <math.h>

#define RADIANS_PER_DEGREE (M_PI / 180)

/* (cosine, sine), by series because libm's last bits vary. Multiples of 90 degrees come out exact. */
static fl_point direction(double degrees)
{
    double quarters = round(degrees / 90), rest = (degrees - 90 * quarters) * RADIANS_PER_DEGREE;
    fl_point unit = { 1, 1 };
    for (int n = 18; n > 0; n -= 2) {
        unit.x = 1 - unit.x * rest * rest / (n * (n - 1));
        unit.y = 1 - unit.y * rest * rest / (n * (n + 1));
    }
    unit.y *= rest;
    for (int turns = (int)fmod(quarters, 4) & 3; turns > 0; turns--)
        unit = (fl_point){ -unit.y, unit.x };
    return unit;
}

double fl_slope_degrees(double slope)
{
    /* Halving the angle three times leaves a slope under 0.2, where the series is short. */
    for (int i = 0; i < 3; i++)
        slope /= 1 + sqrt(1 + slope * slope);
    double sum = 0;
    for (int n = 25; n > 0; n -= 2)
        sum = 1.0 / n - sum * slope * slope;
    return 8 * slope * sum / RADIANS_PER_DEGREE;
}

fl_affine fl_motion_inverse(const fl_motion *motion)
{
    fl_point turn = direction(motion->angle), tilted = direction(motion->angle - motion->shear.y);
    fl_point shear_x = direction(motion->shear.x), shear_y = direction(motion->shear.y);
    /* Where turning and shearing take the two axes. They keep areas, so inverting only rearranges them. */
    fl_point across = { tilted.x / shear_y.x, tilted.y / shear_y.x };
    double slope = shear_x.y / shear_x.x, scale = motion->scale;
    fl_point down = { -across.x * slope - turn.y, -across.y * slope + turn.x };
    fl_affine map = { down.y / scale, -down.x / scale, 0, -across.y / scale, across.x / scale, 0 };

    fl_point centre = motion->centre;
    fl_point origin =
        fl_affine_apply(&map, (fl_point){ -centre.x - motion->translate.x, -centre.y - motion->translate.y });
    map.x0 = origin.x + centre.x;
    map.y0 = origin.y + centre.y;
    return map;
}

fl_affine fl_affine_invert(const fl_affine *map)
{
    double area = map->xx * map->yy - map->xy * map->yx;
    fl_affine inverse = { map->yy / area, -map->xy / area, 0, -map->yx / area, map->xx / area, 0 };
    fl_point origin = fl_affine_apply(&inverse, (fl_point){ -map->x0, -map->y0 });
    inverse.x0 = origin.x;
    inverse.y0 = origin.y;
    return inverse;
}

fl_affine fl_affine_then(const fl_affine *first, const fl_affine *second)
{
    fl_affine linear = { second->xx, second->xy, 0, second->yx, second->yy, 0 };
    fl_point across = fl_affine_apply(&linear, (fl_point){ first->xx, first->yx });
    fl_point down = fl_affine_apply(&linear, (fl_point){ first->xy, first->yy });
    fl_point origin = fl_affine_apply(second, (fl_point){ first->x0, first->y0 });
    return (fl_affine){ across.x, down.x, origin.x, across.y, down.y, origin.y };
}
