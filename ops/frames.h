/*
 * An op that is written for one image, run on each image of [..., H, W, C]. The frames of one row all get the
 * same random numbers, as a video needs. The rows of a batch each get their own.
 */
#pragma once

#include "model/op.h"

typedef struct fl_frames {
    bool is_allowed; /* The op may get several images. */
    int batch_rank;
    fl_type whole; /* The input's type, as far as it is known. */
} fl_frames;

/* Before the op's bind(), which then sees one image. */
fl_frames fl_frames_hide(fl_binding *binding);

/* After it, with its result. */
FL_NODISCARD fl_status fl_frames_restore(fl_frames *frames, fl_binding *binding, fl_status status,
                                         fl_error *err);

static inline bool fl_frames_are_in(const fl_frames *frames, const fl_tensor *in)
{
    return frames->is_allowed && (frames->batch_rank > 0 || in->type.rank > 3);
}

/* In place of the op's check and its apply(). */
FL_NODISCARD fl_status fl_frames_apply(const fl_frames *frames, const fl_binding *binding,
                                       const fl_tensor *in, fl_tensor *out, fl_context *context);
