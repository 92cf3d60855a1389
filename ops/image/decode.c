#include "ops/image/decode.h"

#include "ops/checks.h"
#include "ops/view/amend.h"

fl_status fl_bind_decoding(fl_binding *binding, fl_extent size, fl_error *err)
{
    binding->out.columns[0].type = (fl_type){ FL_U8, 3, { size.height, size.width, FL_RGB_CHANNELS } };
    return fl_at_planning(fl_check_encoded(&binding->in.columns[0].type, err));
}

fl_status fl_apply_decoding(const void *node, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    fl_status status = fl_check_encoded(&in->type, &context->error);
    return status == FL_OK ? fl_view_decode(in, node, out, context) : status;
}

static fl_status decode_bind(const void *params, fl_binding *binding, fl_error *err)
{
    binding->state = binding->node;
    return fl_bind_decoding(binding, (fl_extent){ FL_ANY_SIZE, FL_ANY_SIZE }, err);
}

const fl_def fl_op_decode = {
    .role = FL_ROLE_OP,
    .name = "decode",
    .summary = "Decode a JPEG or PNG to uint8 RGB, as [H, W, 3]. EXIF orientation is ignored.",
    .version = 1,
    .bind = decode_bind,
    .apply = fl_apply_decoding,
    .amends = FL_AMENDS_DECODE,
    .library_versions = fl_image_codec_versions,
};
