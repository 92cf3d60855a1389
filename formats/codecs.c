#include "formats/codecs.h"

#include <png.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <webp/decode.h>

#include "formats/bmp.h"
#include "formats/gif.h"
#include "formats/jpeg.h"
#include "formats/png.h"
#include "formats/pnm.h"
#include "formats/tiff/tiff.h"
#include "formats/webp.h"

/* The first chunk of a PNG is always IHDR. */
enum {
    PNG_HEADER_NAME_AT = 12,
    PNG_WIDTH_AT = 16,
    PNG_HEIGHT_AT = 20,
    PNG_DEPTH_AT = 24,
    SHORTEST_FILE = 26 /* A GIF of one pixel. */
};

static fl_raster_reader *const raster_readers[] = { [FL_IMAGE_TIFF] = fl_tiff_read,
                                                    [FL_IMAGE_BMP] = fl_bmp_read,
                                                    [FL_IMAGE_GIF] = fl_gif_read,
                                                    [FL_IMAGE_PNM] = fl_pnm_read };

bool fl_image_is_evident(const uint8_t *bytes, size_t size)
{
    fl_image_format format;
    if (fl_image_format_of(bytes, size, &format, NULL) != FL_OK)
        return false;
    switch (format) {
    case FL_IMAGE_JPEG:
        return size > 4 && bytes[2] == 0xff && bytes[3] >= 0xc0 && bytes[3] != 0xff && bytes[3] != 0xd8;
    case FL_IMAGE_WEBP:
        return memcmp(bytes, "RIFF", 4) == 0;
    case FL_IMAGE_TIFF: /* Its first four bytes are also an ordinary int32. */
        return size >= SHORTEST_FILE;
    case FL_IMAGE_BMP:
        return fl_bmp_is_evident(bytes, size);
    case FL_IMAGE_GIF: /* Text has no zero. */
        return size >= SHORTEST_FILE && bytes[5] == 'a' && memchr(bytes, 0, size);
    case FL_IMAGE_PNM:
        return fl_pnm_is_evident(bytes, size);
    default:
        return true;
    }
}

bool fl_image_is_likely(const uint8_t *bytes, size_t size)
{
    fl_image_format format;
    return fl_image_format_of(bytes, size, &format, NULL) == FL_OK &&
           (!raster_readers[format] || fl_image_is_evident(bytes, size));
}

static fl_status inspect(const uint8_t *bytes, size_t size, fl_image_format format, fl_decoding decoding,
                         fl_picture *header, fl_error *err)
{
    if (format == FL_IMAGE_JPEG)
        return fl_jpeg_measure(bytes, size, decoding, header, err);
    if (!raster_readers[format])
        return (format == FL_IMAGE_PNG ? fl_png_decode : fl_webp_decode)(bytes, size, decoding, NULL, header,
                                                                         err);
    fl_raster raster = { 0 };
    fl_status status = raster_readers[format](bytes, size, decoding, NULL, &raster, err);
    *header = raster.stored;
    header->channels = fl_raster_channels(&raster);
    return status;
}

fl_status fl_image_inspect(const uint8_t *bytes, size_t size, fl_picture *header, fl_error *err)
{
    fl_image_format format;
    fl_status status = fl_image_format_of(bytes, size, &format, err);
    const fl_decoding all = { FL_MODE_UNCHANGED, .apply_exif = true };
    return status == FL_OK ? inspect(bytes, size, format, all, header, err) : status;
}

fl_status fl_image_measure(const uint8_t *bytes, size_t size, fl_extent *extent, fl_error *err)
{
    fl_image_format format;
    fl_status status = fl_image_format_of(bytes, size, &format, err);
    if (status != FL_OK)
        return status;
    fl_picture picture = { 0 };
    int width, height;
    if (format == FL_IMAGE_JPEG || raster_readers[format])
        status =
            inspect(bytes, size, format, (fl_decoding){ .max_pixels = FL_MAX_IMAGE_PIXELS }, &picture, err);
    else if (format == FL_IMAGE_WEBP && WebPGetInfo(bytes, size, &width, &height))
        picture.extent = (fl_extent){ height, width };
    else if (format == FL_IMAGE_PNG && size >= PNG_DEPTH_AT &&
             memcmp(bytes + PNG_HEADER_NAME_AT, "IHDR", 4) == 0)
        picture.extent =
            (fl_extent){ png_get_uint_32(bytes + PNG_HEIGHT_AT), png_get_uint_32(bytes + PNG_WIDTH_AT) };
    else
        return fl_fail(err, FL_ERR_DATA, "the image's header is damaged or cut short; replace or remove it");
    *extent = picture.extent;
    return status == FL_OK ? fl_image_check_extent(*extent, err) : status;
}

/* In place, with the rounding of Pillow's alpha_composite(). */
static void put_on_background(fl_picture *picture, const uint8_t *background)
{
    const uint8_t *in = picture->pixels;
    uint8_t *out = picture->pixels;
    for (int64_t left = picture->extent.height * picture->extent.width; left > 0;
         left--, in += FL_RGBA_CHANNELS) {
        unsigned alpha = in[FL_ALPHA];
        for (int i = 0; i < FL_RGB_CHANNELS; i++)
            *out++ = (uint8_t)((in[i] * alpha + background[i] * (255 - alpha) + 127) / 255);
    }
    picture->channels = FL_RGB_CHANNELS;
}

static fl_status decode_raster(fl_raster_reader *reader, const uint8_t *bytes, size_t size,
                               fl_decoding decoding, fl_arena *arena, fl_picture *picture, fl_error *err)
{
    fl_raster raster = { 0 };
    fl_status status = reader(bytes, size, decoding, arena, &raster, err);
    return status == FL_OK ? fl_raster_convert(&raster, decoding, arena, picture, err) : status;
}

fl_status fl_image_decode(const uint8_t *bytes, size_t size, fl_decoding decoding, fl_arena *arena,
                          fl_picture *picture, fl_error *err)
{
    fl_image_format format;
    fl_status status = fl_image_format_of(bytes, size, &format, err);
    if (status != FL_OK)
        return status;
    if (format == FL_IMAGE_JPEG)
        return fl_jpeg_measure(bytes, size, decoding, picture, err);
    bool wants_gray = decoding.mode == FL_MODE_GRAY;
    if (decoding.background)
        decoding.mode = FL_MODE_RGBA;
    if (raster_readers[format])
        status = decode_raster(raster_readers[format], bytes, size, decoding, arena, picture, err);
    else
        status = (format == FL_IMAGE_PNG ? fl_png_decode : fl_webp_decode)(bytes, size, decoding, arena,
                                                                           picture, err);
    if (status == FL_OK && decoding.background && picture->channels == FL_RGBA_CHANNELS)
        put_on_background(picture, decoding.background);
    if (status == FL_OK && wants_gray && picture->channels == FL_RGB_CHANNELS)
        fl_picture_to_gray(picture);
    return status;
}

bool fl_picture_is_opaque(const fl_picture *picture)
{
    size_t size = (size_t)(picture->extent.height * picture->extent.width) * FL_RGBA_CHANNELS;
    for (size_t at = FL_ALPHA; picture->channels == FL_RGBA_CHANNELS && at < size; at += FL_RGBA_CHANNELS)
        if (picture->pixels[at] != UINT8_MAX)
            return false;
    return true;
}

static const char *loss_told_by(fl_image_traits traits)
{
    return traits.bits > 8            ? "16-bit samples"
           : traits.is_animated       ? "an animation"
           : traits.has_more_pages    ? "several pages"
           : traits.has_more_channels ? "channels besides its colours"
                                      : NULL;
}

fl_status fl_image_beyond_rgb(const uint8_t *bytes, size_t size, fl_decoding decoding, fl_arena *arena,
                              const char **what, fl_error *err)
{
    *what = NULL;
    fl_image_format format;
    fl_status status = fl_image_format_of(bytes, size, &format, err);
    if (status != FL_OK || format == FL_IMAGE_JPEG)
        return status;
    fl_picture picture;
    const fl_decoding with_alpha = { FL_MODE_RGBA, .max_pixels = decoding.max_pixels };
    status = inspect(bytes, size, format, with_alpha, &picture, err);
    /* A GIF tells of its next frame only after the first. */
    bool needs_pixels = status == FL_OK && (raster_readers[format] || picture.traits.has_transparency);
    if (needs_pixels)
        status = fl_image_decode(bytes, size, with_alpha, arena, &picture, err);
    if (status == FL_OK)
        *what = loss_told_by(picture.traits);
    if (status == FL_OK && !*what && needs_pixels && !decoding.background && !fl_picture_is_opaque(&picture))
        *what = "transparency";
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
