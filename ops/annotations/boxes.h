/* Bounding boxes: float32 [N, 4], each x1, y1, x2, y2 in pixels. */
#pragma once

#include "formats/image.h"
#include "model/context.h"
#include "ops/geometry/projection.h"

#define FL_BOX_VALUES 4

/* In pixels. Rounding can leave this much of a box that only touches the edge. */
#define FL_SLIVER 1e-3

static inline fl_type fl_boxes_type(int64_t count)
{
    return (fl_type){ FL_F32, 2, { count, FL_BOX_VALUES } };
}

/* As the checks in ops/checks.h. Boxes may arrive as any kind of number. */
FL_NODISCARD fl_status fl_check_boxes(const fl_type *type, fl_error *err);
FL_NODISCARD fl_status fl_check_box_labels(const fl_type *type, fl_error *err);

/* A copy of a tensor's numbers, in scratch memory. The tensor may be pending. */
FL_NODISCARD fl_status fl_read_coordinates(fl_tensor tensor, double **values, fl_context *context);

/* Which boxes are left. Zeroed: all that are in sight. */
typedef struct fl_keeping {
    bool keeps_all;    /* Unclipped, and wherever they are. */
    bool needs_centre; /* In sight. */
    double min_size, min_area;
} fl_keeping;

typedef struct fl_mapping {
    fl_affine forward;
    const fl_projection *projection; /* Optional. It comes second, and leaves the whole image in sight. */
    fl_extent from, to;              /* The image before and after. */
    fl_keeping keeping;
} fl_mapping;

static inline fl_point fl_map_point(const fl_mapping *mapping, fl_point point)
{
    point = fl_affine_apply(&mapping->forward, point);
    return mapping->projection ? fl_projection_apply(mapping->projection, point) : point;
}

/* For boxes as a dataset or a function gives them. Fractions of the image's size would pass for specks in its
 * corner. */
FL_NODISCARD fl_status fl_check_box_units(const fl_tensor *boxes, fl_context *context);

/* Which of `total` boxes are left. */
typedef struct fl_survivors {
    int64_t total, count;
    int64_t *numbers;
} fl_survivors;

/* Each box becomes the upright one around its moved corners, clipped. Those out of sight are dropped. */
FL_NODISCARD fl_status fl_move_boxes(const fl_tensor *in, const fl_mapping *mapping, fl_tensor *out,
                                     fl_survivors *survivors, fl_context *context);

/* Whether a column has one entry for each of the boxes. */
FL_NODISCARD fl_status fl_check_entries(int64_t entries, const fl_survivors *survivors, fl_error *err);

/* The survivors' entries, along the first dimension. */
FL_NODISCARD fl_status fl_keep_labels(const fl_tensor *in, const fl_survivors *survivors, fl_tensor *out,
                                      fl_context *context);
