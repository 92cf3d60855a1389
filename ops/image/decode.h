/*
 * The two halves of `decode`, for ops that start with it.
 *
 * Pixels stay as stored unless `apply_exif` is set. An encoder in the
 * same run of ops therefore copies the file's orientation, which the worker holds meanwhile.
 */
#pragma once

#include "formats/codecs.h"
#include "formats/image.h"
#include "ops/annotations/decoding.h"
#include "ops/image/losses.h"

typedef struct fl_decoder {
    const fl_node *node;
    fl_decoding decoding;
    fl_original original;
    fl_loss_watch losses;
    fl_annotated_decoding annotated;
    bool refuses_damage, refuses_flattening, refuses_turning; /* In a job that writes. */
} fl_decoder;

/* `size` is that of the op's output. Later ops point into the decoder, so it must not move. */
FL_NODISCARD fl_status fl_bind_decoding(fl_decoder *decoder, fl_binding *binding, fl_decoding decoding,
                                        fl_extent size, fl_error *err);

FL_NODISCARD fl_status fl_apply_decoding(const fl_decoder *decoder, const fl_tensor *in, fl_tensor *out,
                                         fl_context *context);

/* Where this worker keeps the orientation of the current row's file. NULL when memory runs out. */
static inline fl_orientation *fl_held_orientation(const fl_original *original, fl_context *context)
{
    return fl_context_local(context, original, sizeof(fl_orientation), NULL);
}
