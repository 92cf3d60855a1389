/* A view is a pending image. Ops amend it, and one pass renders it. */
#pragma once

#include "model/context.h"

/* What an op can add to a view. */
enum {
    FL_AMENDS_DECODE = 1 << 0,
    FL_AMENDS_CROP = 1 << 1,
    FL_AMENDS_RESAMPLE = 1 << 2,
    FL_AMENDS_FLIP = 1 << 3,
    FL_AMENDS_TABLE = 1 << 4,
    FL_AMENDS_LAYOUT = 1 << 5,
    FL_AMENDS_BORDER = 1 << 6,
    FL_AMENDS_STACK = 1 << 7 /* It is several images, each with a view of its own. */
};

/* Whether a view that already holds the amendments `held` must be rendered before it can take `next`. */
bool fl_view_must_render(unsigned held, unsigned next);

/* Turn a tensor that has a view into pixels. `out` is filled by fl_output(), so it may be a batch's slot. */
FL_NODISCARD fl_status fl_view_render(const fl_tensor *pending, fl_tensor *out, fl_context *context);

/* Replace a tensor by its pixels, in scratch memory, if it is pending. */
FL_NODISCARD fl_status fl_view_settle(fl_tensor *tensor, fl_context *context);

/* Begin a step that cannot be fused: settle its input, and give its output memory. */
FL_NODISCARD static inline fl_status fl_view_begin_unfused(fl_tensor *in, const fl_type *type, fl_tensor *out,
                                                           fl_context *context)
{
    fl_status status = fl_view_settle(in, context);
    return status == FL_OK ? fl_output(context, out, type) : status;
}
