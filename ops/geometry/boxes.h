/* Bounding boxes: float32 [N, 4], each x1, y1, x2, y2 in pixels. */
#pragma once

#include "formats/image.h"
#include "model/context.h"
#include "ops/geometry/affine.h"

#define FL_BOX_VALUES 4

static inline fl_type fl_boxes_type(int64_t count)
{
    return (fl_type){ FL_F32, 2, { count, FL_BOX_VALUES } };
}

/* As the checks in ops/checks.h. Boxes may arrive as any kind of number. */
FL_NODISCARD fl_status fl_check_boxes(const fl_type *type, fl_error *err);
FL_NODISCARD fl_status fl_check_box_labels(const fl_type *type, fl_error *err);

/* A copy of a tensor's numbers, in scratch memory. The tensor may be pending. */
FL_NODISCARD fl_status fl_read_coordinates(fl_tensor tensor, double **values, fl_context *context);

typedef struct fl_box_mapping {
    fl_affine forward;
    fl_extent from, to; /* The image before and after. */
} fl_box_mapping;

/* Which of `total` boxes are left. */
typedef struct fl_survivors {
    int64_t total, count;
    int64_t *numbers;
} fl_survivors;

/* Each box becomes the upright one around its moved corners, clipped. Those out of sight are dropped. */
FL_NODISCARD fl_status fl_move_boxes(const fl_tensor *in, const fl_box_mapping *mapping, fl_tensor *out,
                                     fl_survivors *survivors, fl_context *context);

FL_NODISCARD fl_status fl_keep_labels(const fl_tensor *in, const fl_survivors *survivors, fl_tensor *out,
                                      fl_context *context);
