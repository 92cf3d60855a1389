#include "formats/codecs.h"

#include <png.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <webp/decode.h>

#include "formats/jpeg.h"

/* The first chunk of a PNG is always IHDR. */
enum {
    PNG_CHUNK_NAME_AT = 12,
    PNG_WIDTH_AT = 16,
    PNG_HEIGHT_AT = 20,
    PNG_SIZE_END = 24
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
    else if (format == FL_IMAGE_PNG && size >= PNG_SIZE_END &&
             memcmp(bytes + PNG_CHUNK_NAME_AT, "IHDR", 4) == 0)
        picture.extent =
            (fl_extent){ png_get_uint_32(bytes + PNG_HEIGHT_AT), png_get_uint_32(bytes + PNG_WIDTH_AT) };
    else
        return fl_fail(err, FL_ERR_DATA, "the image's header is damaged or cut short; replace or remove it");
    *extent = picture.extent;
    return status == FL_OK ? fl_image_check_extent(*extent, err) : status;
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
