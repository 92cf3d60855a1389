#include "ops/image/encode.h"
#include "ops/view/amend.h"

typedef struct encode_png_params {
    int64_t compression_level;
} encode_png_params;

static fl_status check_fits_png(const fl_type *type, fl_error *err)
{
    int64_t channels = fl_channels_of(type);
    if ((type->dtype == FL_U8 || type->dtype == FL_U16 || type->dtype == FL_ANY_DTYPE) && channels != 0 &&
        channels <= 4)
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA,
                   "a PNG holds uint8 or uint16 [H, W, C] with 1 to 4 channels, got %s; move it before "
                   "normalize and hwc2chw, or add type_cast",
                   fl_type_text(type).text);
}

static fl_status encode(const void *params, const fl_picture *picture, fl_encoded *file, fl_context *context)
{
    const encode_png_params *p = params;
    return fl_png_encode(picture, (int)p->compression_level, &context->scratch, file, &context->error);
}

static fl_status encode_png_bind(const void *params, fl_binding *binding, fl_error *err)
{
    return fl_bind_encoding(binding, (fl_image_encoding){ check_fits_png, encode }, err);
}

static const fl_param encode_png_table[] = {
    FL_PARAM(INT, encode_png_params, compression_level, .preset = "6", .max = 9,
             .help = "From 0, the fastest, to 9, the smallest file."),
    { 0 },
};

const fl_def fl_op_encode_png = {
    .name = "encode_png",
    .summary = "Turn a uint8 or uint16 image of 1 to 4 channels into the bytes of a PNG file.",
    .matches = "its input when Pillow decodes it, exactly",
    .version = 2,
    .params = encode_png_table,
    .state_size = sizeof(fl_encoder),
    .bind = encode_png_bind,
    .apply = fl_apply_encoding,
    .encodes = true,
    .library_versions = fl_image_codec_versions,
};
