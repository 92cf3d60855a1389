#include "ops/view/orient.h"

#include "base/numbers.h"
#include "ops/geometry/sampling.h"

/* A transposition reads this many stored rows side by side, few enough to stay in the CPU's cache. */
#define STRIP_WIDTH 128

fl_box fl_stored_region(fl_box region, fl_extent stored, fl_orientation orientation)
{
    if (orientation.transposed)
        region = (fl_box){ region.left, region.top, region.width, region.height };
    if (orientation.bottom_up)
        region.top = stored.height - region.top - region.height;
    if (orientation.right_to_left)
        region.left = stored.width - region.left - region.width;
    return region;
}

void fl_orient(void *out, const void *in, fl_extent stored, size_t pixel_size, fl_orientation orientation)
{
    fl_grid grid = { .data = in, .height = stored.height, .width = stored.width, .pixel_size = pixel_size };
    fl_extent upright = fl_oriented_extent(stored, orientation);
    int64_t strip = orientation.transposed ? STRIP_WIDTH : upright.width;
    fl_box origin = fl_stored_region((fl_box){ 0, 0, 1, 1 }, stored, orientation);
    fl_box next = fl_stored_region((fl_box){ 0, 1, 1, 1 }, stored, orientation);
    for (int64_t x = 0; x < upright.width; x += strip) {
        for (int64_t y = 0; y < upright.height; y++) {
            fl_box first = fl_stored_region((fl_box){ y, x, 1, 1 }, stored, orientation);
            fl_line line = { first.left * FL_ONE_PIXEL, first.top * FL_ONE_PIXEL,
                             (next.left - origin.left) * FL_ONE_PIXEL, (next.top - origin.top) * FL_ONE_PIXEL,
                             FL_MIN(strip, upright.width - x) };
            fl_sample_nearest((char *)out + (size_t)(y * upright.width + x) * pixel_size, &grid, line);
        }
    }
}
