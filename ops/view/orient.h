/* Setting a decoded image upright. */
#pragma once

#include "formats/image.h"

/* The size after turning; or, given that, the size before. */
static inline fl_extent fl_oriented_extent(fl_extent extent, fl_orientation orientation)
{
    return orientation.transposed ? (fl_extent){ extent.width, extent.height } : extent;
}

/* Where a region of the upright image lies in the stored one, whose size is `stored`. */
fl_box fl_stored_region(fl_box region, fl_extent stored, fl_orientation orientation);

/* `in` holds pixels as stored, and `out` has room for as many. */
void fl_orient(void *out, const void *in, fl_extent stored, size_t pixel_size, fl_orientation orientation);
