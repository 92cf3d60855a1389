/* The two halves of `decode`, for ops that start with it. */
#pragma once

#include "core/op.h"
#include "formats/image.h"

/* `size` is that of the op's output. */
FL_NODISCARD fl_status fl_bind_decoding(fl_binding *binding, fl_extent size, fl_error *err);

FL_NODISCARD fl_status fl_apply_decoding(const fl_node *node, fl_decoding decoding, const fl_tensor *in,
                                         fl_tensor *out, fl_context *context);
