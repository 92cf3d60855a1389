/* Affine and projective warps, as Pillow's Image.transform: nearest exactly but for ties, the others within 1
 * level. */
#pragma once

#include "model/context.h"
#include "ops/geometry/fill.h"
#include "ops/geometry/projection.h"
#include "ops/view/filter.h"

typedef struct fl_warping {
    fl_affine inverse;               /* From the output to the source; see fl_motion_inverse(). */
    fl_extent size;                  /* Of the output. */
    fl_interpolation interpolation;  /* FL_NEAREST, FL_LINEAR or FL_CUBIC. */
    fl_ints fill;                    /* For pixels whose centres come from outside the source. */
    const fl_projection *projection; /* Optional, instead of `inverse`: from the source to the output. */
} fl_warping;

/*
 * `in` has passed fl_check_image(), and may be pending or of any type. `out` is another tensor, filled by
 * fl_output(). A `fill` that does not suit the image is FL_ERR_DATA.
 */
FL_NODISCARD fl_status fl_warp(const fl_tensor *in, const fl_warping *warping, fl_tensor *out,
                               fl_context *context);

static inline fl_point fl_middle_of(fl_extent image)
{
    return (fl_point){ (double)image.width / 2, (double)image.height / 2 };
}
