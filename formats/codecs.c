#include "formats/codecs.h"

#include <png.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <webp/decode.h>

#include "formats/jpeg.h"
#include "formats/png.h"
#include "formats/webp.h"

/* The first chunk of a PNG is always IHDR. */
enum {
    PNG_SIGNATURE_SIZE = 8,
    CHUNK_NAME_AT = 4,
    CHUNK_OVERHEAD = 12,
    PNG_WIDTH_AT = 16,
    PNG_HEIGHT_AT = 20,
    PNG_DEPTH_AT = 24,
    PNG_COLOUR_TYPE_AT = 25
};

fl_status fl_image_measure(const uint8_t *bytes, size_t size, fl_extent *extent, fl_error *err)
{
    fl_image_format format;
    fl_status status = fl_image_format_of(bytes, size, &format, err);
    if (status != FL_OK)
        return status;
    fl_picture picture = { 0 };
    int width, height;
    if (format == FL_IMAGE_JPEG)
        status =
            fl_jpeg_measure(bytes, size, (fl_decoding){ .max_pixels = FL_MAX_IMAGE_PIXELS }, &picture, err);
    else if (format == FL_IMAGE_WEBP && WebPGetInfo(bytes, size, &width, &height))
        picture.extent = (fl_extent){ height, width };
    else if (format == FL_IMAGE_PNG && size >= PNG_DEPTH_AT &&
             memcmp(bytes + PNG_SIGNATURE_SIZE + CHUNK_NAME_AT, "IHDR", 4) == 0)
        picture.extent =
            (fl_extent){ png_get_uint_32(bytes + PNG_HEIGHT_AT), png_get_uint_32(bytes + PNG_WIDTH_AT) };
    else
        return fl_fail(err, FL_ERR_DATA, "the image's header is damaged or cut short; replace or remove it");
    *extent = picture.extent;
    return status == FL_OK ? fl_image_check_extent(*extent, err) : status;
}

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

static char versions[128];

static void write_versions(void)
{
    int webp = WebPGetDecoderVersion();
    snprintf(versions, sizeof versions, "libjpeg-turbo %s, libpng %s, libwebp %d.%d.%d", fl_jpeg_version(),
             png_get_libpng_ver(NULL), webp >> 16, webp >> 8 & 0xff, webp & 0xff);
}

const char *fl_image_codec_versions(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, write_versions);
    return versions;
}
