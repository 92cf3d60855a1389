/* What the ops that encode an image share. */
#pragma once

#include "formats/codecs.h"
#include "formats/encode.h"
#include "model/op.h"

/* Whether a format can hold an image of this type, as far as the type is known. */
typedef fl_status (*fl_encoding_check)(const fl_type *type, fl_error *err);

/* The state of such an op. */
typedef struct fl_encoder {
    const void *params;
    fl_encoding_check check;
    const fl_original *original; /* Whose orientation the new file gets, or NULL. */
} fl_encoder;

FL_NODISCARD fl_status fl_bind_encoding(fl_binding *binding, fl_encoding_check check, fl_error *err);

FL_NODISCARD fl_status fl_picture_to_encode(const fl_encoder *encoder, const fl_tensor *image,
                                            fl_picture *out, fl_context *context);

static inline fl_tensor fl_tensor_of_file(const fl_encoded *file)
{
    return (fl_tensor){ { FL_U8, 1, { (int64_t)file->size } }, file->bytes, file->size };
}
