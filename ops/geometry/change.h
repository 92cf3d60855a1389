/* What a geometric op does to one row. The op draws the change; the image, masks and boxes all follow it. */
#pragma once

#include "ops/checks.h"
#include "ops/geometry/border.h"
#include "ops/geometry/warp.h"
#include "ops/view/amend.h"

/* The columns that move with the image. They are the op's inputs after it, in this order. */
typedef struct fl_targets {
    fl_texts masks, boxes, box_labels;
    int64_t mask_fill;
} fl_targets;

#define FL_TARGET_PARAM(kind, type, field, ...) FL_PARAM_AT(kind, type, #field, targets.field, __VA_ARGS__)

/* For an fl_targets field named `targets`. */
#define FL_TARGET_PARAMS(type)                                                                               \
    FL_TARGET_PARAM(TEXTS, type, masks, .names_columns = true,                                               \
                    .help =                                                                                  \
                        "Columns of the image's size that move with it, by nearest-neighbour sampling."),    \
        FL_TARGET_PARAM(INT, type, mask_fill, .preset = "0",                                                 \
                        .help = "What masks hold where the op fills the image with a constant."),            \
        FL_TARGET_PARAM(                                                                                     \
            TEXTS, type, boxes, .names_columns = true,                                                       \
            .help = "Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the image. "       \
                    "They are clipped to it, and dropped if nothing is left."),                              \
        FL_TARGET_PARAM(                                                                                     \
            TEXTS, type, box_labels, .names_columns = true,                                                  \
            .help = "Columns with one entry for each box of the first `boxes` column, dropped with it.")

/* Each step is optional. Those that are given apply in this order. */
typedef struct fl_change {
    const fl_box *crop;
    fl_border border; /* Where the crop reaches beyond the image. */
    const fl_extent *resize;
    fl_filter filter;
    const fl_direction *flip;
    const fl_warping *warp;
    bool starts_vertically; /* The resizing does. */
} fl_change;

/* Add the targets to the inputs of an op whose image becomes this size. */
FL_NODISCARD fl_status fl_bind_targets(fl_binding *binding, const fl_targets *targets, fl_extent size,
                                       fl_error *err);

/* fl_bind_image(), and then that. */
FL_NODISCARD fl_status fl_bind_change(fl_binding *binding, const fl_targets *targets, fl_extent size,
                                      fl_error *err);

/* `in` and `out` are those of the op's apply(). The image has passed fl_check_image(). */
FL_NODISCARD fl_status fl_apply_change(const fl_change *change, const fl_targets *targets,
                                       const fl_tensor *in, fl_tensor *out, fl_context *context);
