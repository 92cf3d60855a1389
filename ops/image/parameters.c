#include "ops/image/parameters.h"

#include "model/tensor.h"

const char *const fl_interpolation_names[] = { FL_BASIC_INTERPOLATIONS, "lanczos", NULL };

fl_filter fl_filter_chosen(int interpolation, bool antialias)
{
    static const fl_interpolation by_name[] = { FL_NEAREST, FL_LINEAR, FL_CUBIC,  FL_AREA,
                                                FL_LINEAR,  FL_CUBIC,  FL_LANCZOS };
    return (fl_filter){ by_name[interpolation], antialias || by_name[interpolation] == FL_LANCZOS };
}

/* In float32 and in this order, as MindSpore does it: exact arithmetic would sometimes give one more. */
static int64_t longer_side(int64_t longer, int64_t shorter, int64_t size)
{
    return (int64_t)((float)longer / (float)shorter * (float)size);
}

fl_extent fl_size_resized(fl_ints given, fl_extent from)
{
    if (given.count == 2)
        return fl_size_given(given);
    if (from.height < 1 || from.width < 1)
        return (fl_extent){ FL_ANY_SIZE, FL_ANY_SIZE };
    int64_t size = given.values[0];
    return from.height < from.width ? (fl_extent){ size, longer_side(from.width, from.height, size) }
                                    : (fl_extent){ longer_side(from.height, from.width, size), size };
}
