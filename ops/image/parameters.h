/* Parameters that several image ops share. */
#pragma once

#include "model/param.h"
#include "ops/view/filter.h"

/* An fl_ints field named `size`. */
#define FL_SIZE_PARAM(type, text)                                                                            \
    FL_PARAM(INTS, type, size, .required = true, .min = 1, .max = FL_MAX_IMAGE_SIDE, .min_count = 1,         \
             .max_count = 2, .help = (text))

/* An int field named `interpolation`. */
#define FL_INTERPOLATION_PARAM(type)                                                                         \
    FL_PARAM(CHOICE, type, interpolation, .preset = "linear", .choices = fl_interpolation_names,             \
             .help = "The filter. bilinear and bicubic are other names for linear and cubic. lanczos "       \
                     "always antialiases.")

/* A bool field named `antialias`. */
#define FL_ANTIALIAS_PARAM(type)                                                                             \
    FL_PARAM(BOOL, type, antialias, .preset = "false",                                                       \
             .help = "true matches Pillow and torchvision, which widen the filter when shrinking. "          \
                     "false matches OpenCV and MindSpore.")

/* The names that warps take too, in the order that fl_filter_chosen() numbers them. */
#define FL_BASIC_INTERPOLATIONS "nearest", "linear", "cubic", "area", "bilinear", "bicubic"

extern const char *const fl_interpolation_names[];

/* From the values of those last two. */
fl_filter fl_filter_chosen(int interpolation, bool antialias);

/* [height, width], or one number for a square. */
static inline fl_extent fl_size_given(fl_ints size)
{
    return (fl_extent){ FL_ENDS(size) };
}

/* The same, but one number is the shorter side of an image that keeps the proportions of `from`. */
fl_extent fl_size_resized(fl_ints given, fl_extent from);
