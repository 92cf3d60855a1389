#include "formats/beyond_rgb.h"

#include <png.h>
#include <string.h>
#include <webp/decode.h>

#include "formats/png.h"
#include "formats/webp.h"

enum {
    PNG_SIGNATURE_SIZE = 8,
    PNG_DEPTH_AT = 24,
    PNG_COLOUR_TYPE_AT = 25,
    CHUNK_NAME_AT = 4,
    CHUNK_OVERHEAD = 12
};

static const char transparency[] = "transparency", animation[] = "an animation";

/* These chunks come before the pixels. */
static const char *told_by_png_chunks(const uint8_t *bytes, size_t size)
{
    if (bytes[PNG_DEPTH_AT] == 16)
        return "16-bit samples";
    for (size_t at = PNG_SIGNATURE_SIZE; at + CHUNK_OVERHEAD <= size;
         at += (size_t)png_get_uint_32(bytes + at) + CHUNK_OVERHEAD) {
        const uint8_t *name = bytes + at + CHUNK_NAME_AT;
        if (memcmp(name, "IDAT", 4) == 0)
            break;
        if (memcmp(name, "acTL", 4) == 0)
            return animation;
        if (memcmp(name, "tRNS", 4) == 0)
            return transparency;
    }
    return NULL;
}

static bool is_opaque(const fl_picture *picture)
{
    size_t channels = (size_t)picture->channels;
    size_t size = (size_t)(picture->extent.height * picture->extent.width) * channels;
    for (size_t alpha = channels - 1; channels % 2 == 0 && alpha < size; alpha += channels)
        if (picture->pixels[alpha] != UINT8_MAX)
            return false;
    return true;
}

fl_status fl_image_beyond_rgb(const uint8_t *bytes, size_t size, int64_t max_pixels, fl_arena *arena,
                              const char **what, fl_error *err)
{
    *what = NULL;
    fl_image_format format;
    fl_status status = fl_image_format_of(bytes, size, &format, err);
    if (status != FL_OK)
        return status;
    bool has_alpha = false;
    WebPBitstreamFeatures webp;
    if (format == FL_IMAGE_PNG && size > PNG_COLOUR_TYPE_AT) {
        *what = told_by_png_chunks(bytes, size);
        has_alpha = bytes[PNG_COLOUR_TYPE_AT] & PNG_COLOR_MASK_ALPHA;
    } else if (format == FL_IMAGE_WEBP && WebPGetFeatures(bytes, size, &webp) == VP8_STATUS_OK) {
        *what = webp.has_animation ? animation : NULL;
        has_alpha = webp.has_alpha;
    }
    if (*what || !has_alpha)
        return FL_OK;
    fl_picture picture;
    fl_decoding whole = { FL_MODE_UNCHANGED, .max_pixels = max_pixels };
    status =
        (format == FL_IMAGE_PNG ? fl_png_decode : fl_webp_decode)(bytes, size, whole, arena, &picture, err);
    if (status == FL_OK && !is_opaque(&picture))
        *what = transparency;
    return status;
}
