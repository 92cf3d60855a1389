#include "ops/image/parameters.h"

const char *const fl_interpolation_names[] = { "nearest",  "linear",  "cubic", "area",
                                               "bilinear", "bicubic", NULL };

fl_filter fl_filter_chosen(int interpolation, bool antialias)
{
    static const fl_interpolation by_name[] = {
        FL_NEAREST, FL_LINEAR, FL_CUBIC, FL_AREA, FL_LINEAR, FL_CUBIC
    };
    return (fl_filter){ by_name[interpolation], antialias };
}
