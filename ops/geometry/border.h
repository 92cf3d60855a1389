/* Crops that reach beyond the image. */
#pragma once

#include "formats/image.h"
#include "ops/geometry/fill.h"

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

/* An fl_ints field named `padding`. */
#define FL_PADDING_PARAM(type, is_required)                                                                  \
    FL_PARAM(INTS, type, padding, .required = (is_required), .min = 0, .max = FL_MAX_IMAGE_SIDE,             \
             .min_count = 1, .max_count = 4,                                                                 \
             .help = "Pixels added: one number for all sides, [left and right, top and bottom], "            \
                     "or [left, top, right, bottom].")

/* An fl_ints field named `fill_value`, and an int named `padding_mode`. */
#define FL_BORDER_PARAMS(type)                                                                               \
    FL_FILL_PARAM(type, "For constant padding: one value, or one for each channel."),                        \
        FL_PARAM(CHOICE, type, padding_mode, .preset = "constant", .choices = fl_border_mode_names,          \
                 .help = "What the padding holds, as in numpy.pad.")

typedef struct fl_padding {
    int64_t left, top, right, bottom;
} fl_padding;

/* FL_ERR_JOB unless fl_padding_given() can read it. */
FL_NODISCARD fl_status fl_check_padding(fl_ints padding, fl_error *err);

fl_padding fl_padding_given(fl_ints padding);

/* As fl_view_crop(), for any box. The image is rendered only for a border that repeats its pixels. */
FL_NODISCARD fl_status fl_crop_with_border(const fl_tensor *in, fl_box box, const fl_border *border,
                                           fl_tensor *out, fl_context *context);
