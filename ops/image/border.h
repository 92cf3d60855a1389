/* Crops that reach beyond the image. */
#pragma once

#include "core/context.h"
#include "core/param.h"
#include "formats/image.h"

/* As in numpy.pad. */
typedef enum fl_border_mode {
    FL_BORDER_CONSTANT,
    FL_BORDER_EDGE,
    FL_BORDER_REFLECT,
    FL_BORDER_SYMMETRIC
} fl_border_mode;

extern const char *const fl_border_mode_names[];

typedef struct fl_border {
    fl_border_mode mode;
    fl_ints fill; /* None for 0, one for all channels, or one for each. */
} fl_border;

/* As fl_view_crop(), for any box. The image is rendered only if the box does reach beyond it. */
FL_NODISCARD fl_status fl_crop_with_border(const fl_tensor *in, fl_box box, const fl_border *border,
                                           fl_tensor *out, fl_context *context);
