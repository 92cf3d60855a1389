#include "base/numbers.h"
#include "ops/image/encode.h"
#include "ops/view/amend.h"

typedef struct encode_jpeg_params {
    int64_t quality;
    int subsampling;
} encode_jpeg_params;

static fl_status check_fits_jpeg(const fl_type *type, fl_error *err)
{
    int64_t channels = fl_channels_of(type);
    if ((type->dtype != FL_U8 && type->dtype != FL_ANY_DTYPE) ||
        (channels != 1 && channels != FL_RGB_CHANNELS && channels != FL_ANY_SIZE))
        return fl_fail(err, FL_ERR_DATA,
                       "a JPEG holds uint8 [H, W, C] with 1 or 3 channels, got %s; move it before normalize "
                       "and hwc2chw, or use encode_png for alpha and uint16",
                       fl_type_text(type).text);
    if (FL_MAX(type->shape[0], type->shape[1]) > FL_MAX_JPEG_SIDE)
        return fl_fail(err, FL_ERR_DATA, "a JPEG's side is at most %d, got %s; resize it, or use encode_png",
                       FL_MAX_JPEG_SIDE, fl_type_text(type).text);
    return FL_OK;
}

static fl_status encode(const void *params, const fl_picture *picture, fl_encoded *file, fl_context *context)
{
    const encode_jpeg_params *p = params;
    return fl_jpeg_encode(picture, (int)p->quality, p->subsampling % FL_SUBSAMPLINGS, &context->scratch, file,
                          &context->error);
}

static fl_status encode_jpeg_bind(const void *params, fl_binding *binding, fl_error *err)
{
    return fl_bind_encoding(binding, (fl_image_encoding){ check_fits_jpeg, encode }, err);
}

/* In the order of fl_subsampling, twice. */
static const char *const subsampling_names[] = { "4:2:0", "4:2:2", "4:4:4", "420", "422", "444", NULL };

static const fl_param encode_jpeg_table[] = {
    FL_PARAM(INT, encode_jpeg_params, quality, .preset = "75", .min = 1, .max = 100,
             .help = "From 1, the smallest file, to 100, the most faithful."),
    FL_PARAM(CHOICE, encode_jpeg_params, subsampling, .preset = "\"4:2:0\"", .choices = subsampling_names,
             .help = "Keep colour at half the height and width, at half the width, or in full."),
    { 0 },
};

const fl_def fl_op_encode_jpeg = {
    .name = "encode_jpeg",
    .summary = "Turn a uint8 image of 1 or 3 channels into the bytes of a baseline JPEG file.",
    .matches = "the pixels of Pillow's Image.save, exactly",
    .version = 2,
    .params = encode_jpeg_table,
    .state_size = sizeof(fl_encoder),
    .bind = encode_jpeg_bind,
    .apply = fl_apply_encoding,
    .encodes = true,
    .library_versions = fl_image_codec_versions,
};
