/* What a geometric op does to one row. The op draws the change; the image and its annotations all follow it.
 */
#pragma once

#include "ops/annotations/boxes.h"
#include "ops/annotations/followers.h"
#include "ops/geometry/border.h"
#include "ops/geometry/warp.h"
#include "ops/view/amend.h"

/* Each step is optional. Those that are given apply in this order. */
typedef struct fl_change {
    const fl_box *crop;
    fl_border border; /* Where the crop or the frame reaches beyond the image. */
    const fl_extent *resize;
    fl_filter filter;
    const fl_box *frame; /* A crop of the resized image. */
    const fl_direction *flip;
    const fl_warping *warp;
    bool starts_vertically; /* The resizing does. */
    bool is_further;        /* The op has made another change before this one. */
    fl_keeping keeping;
} fl_change;

/* The state of a geometric op that needs no other. */
typedef struct fl_mover {
    const fl_node *node;
    const void *params;
    bool is_mask; /* Its column is another's. */
    fl_followers followers;
} fl_mover;

/* Make that the op's state, with fl_bind_followers(). The image becomes this size. */
FL_NODISCARD fl_status fl_bind_mover(fl_binding *binding, fl_extent size, fl_error *err);

/* fl_bind_image(), and then that. */
FL_NODISCARD fl_status fl_bind_change(fl_binding *binding, fl_extent size, fl_error *err);

/* `in` and `out` are those of the op's apply(). The image has passed fl_check_image(). */
FL_NODISCARD fl_status fl_apply_change(const fl_change *change, const fl_followers *followers,
                                       const fl_tensor *in, fl_tensor *out, fl_context *context);

/* The part of that after the image, which had this size. `in` and `out` start at the first follower. */
FL_NODISCARD fl_status fl_move_followers(const fl_change *change, const fl_followers *followers,
                                         fl_extent image, const fl_tensor *in, fl_tensor *out,
                                         fl_context *context);
