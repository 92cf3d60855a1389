#include <string.h>

#include "ops/image/decode.h"
#include "ops/image/parameters.h"
#include "ops/image/random_resized_crop.h"
#include "ops/view/view.h"

typedef struct crop_decode {
    fl_decoder decoder;
    fl_resized_crop crop;
} crop_decode;

static fl_status crop_decode_bind(const void *params, fl_binding *binding, fl_error *err)
{
    crop_decode *self = binding->own;
    fl_extent size = fl_size_given(((const fl_resized_crop_params *)params)->size);
    fl_status status = fl_bind_decoding(&self->decoder, binding, (fl_decoding){ FL_MODE_RGB }, size, err);
    return status == FL_OK ? fl_resized_crop_prepare(&self->crop, binding, err) : status;
}

static fl_status crop_decode_apply(const void *state, const fl_tensor *in, fl_tensor *out,
                                   fl_context *context)
{
    const crop_decode *self = state;
    size_t size = (size_t)self->crop.inputs * sizeof *in;
    fl_tensor *decoded = fl_arena_alloc(&context->scratch, size);
    if (!decoded)
        return fl_fail_memory(&context->error);
    memcpy(decoded, in, size);
    *decoded = (fl_tensor){ 0 };
    fl_status status = fl_apply_decoding(&self->decoder, in, decoded, context);
    return status == FL_OK ? fl_resized_crop_apply(&self->crop, decoded, out, context) : status;
}

const fl_def fl_op_random_crop_decode_resize = {
    .name = "random_crop_decode_resize",
    .summary = "The same as decode followed by random_resized_crop, in result and in speed.",
    .version = 1,
    .params = fl_resized_crop_table,
    .state_size = sizeof(crop_decode),
    .bind = crop_decode_bind,
    .apply = crop_decode_apply,
    .random = true,
    .amends = FL_AMENDS_DECODE | FL_AMENDS_CROP | FL_AMENDS_RESAMPLE,
    .library_versions = fl_image_codec_versions,
};
