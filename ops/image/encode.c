#include "ops/image/encode.h"

#include "ops/checks.h"
#include "ops/image/decode.h"
#include "ops/view/amend.h"

static fl_status check_input(const fl_type *type, fl_type_check *check, fl_error *err)
{
    fl_status status = fl_check_image(type, err);
    return status == FL_OK && type->rank != FL_ANY_RANK ? check(type, err) : status;
}

fl_status fl_bind_encoding(fl_binding *binding, fl_image_encoding encoding, fl_error *err)
{
    fl_encoder *self = binding->own;
    fl_original *original = binding->in.columns[0].pixels.original;
    if (original)
        original->is_encoded = true;
    *self = (fl_encoder){ binding->node->params, encoding, original };
    binding->out.columns[0].pixels = (fl_pixel_facts){ 0 };
    binding->out.columns[0].type = (fl_type){ FL_U8, 1, { FL_ANY_SIZE } };
    binding->out.columns[0].holds_images = true;
    fl_status status = check_input(&binding->in.columns[0].type, encoding.check, err);
    if (status == FL_OK)
        status = fl_check_unbatched(binding, err);
    return fl_at_planning(status == FL_OK ? fl_check_column_channels_last(binding->in.columns, err) : status);
}

fl_status fl_apply_encoding(const void *state, const fl_tensor *image, fl_tensor *out, fl_context *context)
{
    const fl_encoder *encoder = state;
    fl_status status = check_input(&image->type, encoder->encoding.check, &context->error);
    if (status != FL_OK)
        return status;
    const fl_orientation *orientation =
        encoder->original ? fl_held_orientation(encoder->original, context) : &(fl_orientation){ 0 };
    if (!orientation)
        return fl_fail_memory(&context->error);
    fl_picture picture = { .extent = fl_extent_of(&image->type),
                           .channels = (int)fl_channels_of(&image->type),
                           .dtype = image->type.dtype,
                           .orientation = *orientation,
                           .pixels = image->data };
    fl_encoded file = { 0 };
    status = fl_image_check_extent(picture.extent, &context->error);
    if (status == FL_OK)
        status = encoder->encoding.encode(encoder->params, &picture, &file, context);
    *out = (fl_tensor){ { FL_U8, 1, { (int64_t)file.size } }, file.bytes, file.size };
    return status;
}
