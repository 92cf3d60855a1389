/* Keypoints: float32 [N, K, 2 or 3] or [K, 2 or 3], each x and y in pixels, and perhaps a visibility. */
#pragma once

#include "ops/annotations/boxes.h"

/* As the checks in ops/checks.h. Keypoints may arrive as any kind of number. */
FL_NODISCARD fl_status fl_check_keypoints(const fl_type *type, fl_ints flip_pairs, fl_error *err);

/* One with a visibility becomes 0, 0, 0 when it leaves the image, and one that is so already stays so. */
FL_NODISCARD fl_status fl_move_keypoints(const fl_tensor *in, const fl_mapping *mapping, fl_ints flip_pairs,
                                         fl_tensor *out, fl_context *context);
