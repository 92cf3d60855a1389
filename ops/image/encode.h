/* What the ops that encode an image share. */
#pragma once

#include "formats/codecs.h"
#include "formats/encode.h"
#include "model/op.h"

typedef struct fl_image_encoding {
    fl_type_check *check; /* Whether the format can hold such an image. */
    fl_status (*encode)(const void *params, const fl_picture *picture, fl_encoded *file, fl_context *context);
} fl_image_encoding;

/* The state of such an op. */
typedef struct fl_encoder {
    const void *params;
    fl_image_encoding encoding;
    const fl_original *original; /* Whose orientation the new file gets, or NULL. */
} fl_encoder;

FL_NODISCARD fl_status fl_bind_encoding(fl_binding *binding, fl_image_encoding encoding, fl_error *err);

/* It serves as a definition's `apply`. */
FL_NODISCARD fl_status fl_apply_encoding(const void *state, const fl_tensor *image, fl_tensor *out,
                                         fl_context *context);
