#include "ops/image/decode.h"

#include "ops/checks.h"
#include "ops/view/amend.h"

fl_status fl_bind_decoding(fl_binding *binding, fl_extent size, fl_error *err)
{
    binding->out.columns[0].type = (fl_type){ FL_U8, 3, { size.height, size.width, FL_RGB_CHANNELS } };
    return fl_at_planning(fl_check_encoded(&binding->in.columns[0].type, err));
}

fl_status fl_apply_decoding(const fl_node *node, fl_decoding decoding, const fl_tensor *in, fl_tensor *out,
                            fl_context *context)
{
    fl_status status = fl_check_encoded(&in->type, &context->error);
    return status == FL_OK ? fl_view_decode(in, decoding, node, out, context) : status;
}

typedef struct decode_params {
    int mode;
    bool apply_exif;
    int64_t min_size, max_pixels;
} decode_params;

static fl_status decode_bind(const void *params, fl_binding *binding, fl_error *err)
{
    binding->state = binding->node;
    fl_status status = fl_bind_decoding(binding, (fl_extent){ FL_ANY_SIZE, FL_ANY_SIZE }, err);
    int mode = ((const decode_params *)params)->mode;
    fl_type *type = &binding->out.columns[0].type;
    if (mode == FL_MODE_GRAY)
        type->shape[2] = 1;
    else if (mode == FL_MODE_UNCHANGED)
        *type = (fl_type){ FL_ANY_DTYPE, 3, { FL_ANY_SIZE, FL_ANY_SIZE, FL_ANY_SIZE } };
    return status;
}

static fl_status decode_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const fl_node *node = state;
    const decode_params *params = node->params;
    fl_decoding decoding = { (fl_pixel_mode)params->mode, params->apply_exif, params->min_size,
                             params->max_pixels };
    return fl_apply_decoding(node, decoding, in, out, context);
}

static const char *const mode_names[] = { "rgb", "gray", "unchanged", NULL };

static const fl_param decode_table[] = {
    FL_PARAM(CHOICE, decode_params, mode, .preset = "rgb", .choices = mode_names,
             .help =
                 "rgb and gray give uint8 with 3 channels or 1. unchanged suits masks: it keeps the file's "
                 "channels, a palette's indices, and 16-bit samples as uint16."),
    FL_PARAM(BOOL, decode_params, apply_exif, .preset = "false",
             .help = "Turn the image upright as its EXIF orientation says, as OpenCV does."),
    FL_PARAM(INT, decode_params, min_size, .preset = "0", .max = FL_MAX_IMAGE_SIDE,
             .help = "Decode a large JPEG at 1/2, 1/4 or 1/8 of its size, as long as both sides keep this "
                     "many pixels. "
                     "It is much faster, and gives the pixels of Pillow's draft. 0 never scales."),
    FL_PARAM(INT, decode_params, max_pixels, .preset = "268435456", .min = 1, .max = FL_MAX_IMAGE_PIXELS,
             .only_refuses = true,
             .help = "A file with more pixels than this is a bad row, and costs no memory or time."),
    { 0 },
};

const fl_def fl_op_decode = {
    .role = FL_ROLE_OP,
    .name = "decode",
    .summary = "Decode a JPEG, PNG or WebP to [H, W, C]: by default uint8 RGB, as stored.",
    .matches = "Pillow's convert to RGB or L, and its exif_transpose, exactly; but 16-bit samples keep their "
               "high byte",
    .version = 1,
    .params_size = sizeof(decode_params),
    .params = decode_table,
    .bind = decode_bind,
    .apply = decode_apply,
    .amends = FL_AMENDS_DECODE,
    .library_versions = fl_image_codec_versions,
};
