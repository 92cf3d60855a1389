#include "formats/image.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

typedef struct signature {
    size_t offset, length;
    const char *bytes, *name;
    fl_image_format format; /* If it can be decoded. */
    const char *reading;    /* Otherwise: Python that makes pixels of the file's bytes `b`. */
} signature;

#define SIGNATURE(offset, bytes, ...)                                                                        \
    {                                                                                                        \
        offset, sizeof(bytes) - 1, bytes, __VA_ARGS__                                                        \
    }

static const signature decodable[] = {
    SIGNATURE(0, "\xff\xd8", "JPEG", FL_IMAGE_JPEG), SIGNATURE(0, "\x89PNG", "PNG", FL_IMAGE_PNG),
    SIGNATURE(8, "WEBP", "WebP", FL_IMAGE_WEBP),     SIGNATURE(0, "II*\0", "TIFF", FL_IMAGE_TIFF),
    SIGNATURE(0, "MM\0*", "TIFF", FL_IMAGE_TIFF),    SIGNATURE(0, "II+\0", "TIFF", FL_IMAGE_TIFF),
    SIGNATURE(0, "MM\0+", "TIFF", FL_IMAGE_TIFF),    SIGNATURE(0, "BM", "BMP", FL_IMAGE_BMP),
    SIGNATURE(0, "GIF8", "GIF", FL_IMAGE_GIF),       SIGNATURE(0, "P1", "PBM", FL_IMAGE_PNM),
    SIGNATURE(0, "P4", "PBM", FL_IMAGE_PNM),         SIGNATURE(0, "P2", "PGM", FL_IMAGE_PNM),
    SIGNATURE(0, "P5", "PGM", FL_IMAGE_PNM),         SIGNATURE(0, "P3", "PPM", FL_IMAGE_PNM),
    SIGNATURE(0, "P6", "PPM", FL_IMAGE_PNM),
};

static const char by_pillow[] = "np.array(PIL.Image.open(io.BytesIO(b)).convert('RGB'))",
                  by_heif[] = "np.array(pillow_heif.open_heif(io.BytesIO(b)).to_pillow().convert('RGB'))",
                  by_jxl[] = "imagecodecs.jpegxl_decode(b)",
                  by_opencv[] = "cv2.imdecode(b, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)";

static const signature other_images[] = {
    /* First, for find_decodable(). */
    SIGNATURE(128, "DICM", "DICOM", .reading = "pydicom.dcmread(io.BytesIO(b)).pixel_array"),
    SIGNATURE(4, "ftypavi", "AVIF", .reading = by_pillow),
    SIGNATURE(4, "ftyphei", "HEIF", .reading = by_heif),
    SIGNATURE(4, "ftypmif1", "HEIF", .reading = by_heif),
    SIGNATURE(4, "jP  ", "JPEG 2000", .reading = by_pillow),
    SIGNATURE(0, "\xff\x4f\xff\x51", "JPEG 2000", .reading = by_pillow),
    SIGNATURE(4, "JXL ", "JPEG XL", .reading = by_jxl),
    SIGNATURE(0, "\xff\x0a", "JPEG XL", .reading = by_jxl),
    SIGNATURE(0, "8BPS", "Photoshop", .reading = by_pillow),
    SIGNATURE(0, "v/1\1", "OpenEXR",
              .reading = "next(iter(OpenEXR.File(io.BytesIO(b)).channels().values())).pixels"),
    SIGNATURE(0, "#?RADIANCE", "Radiance HDR", .reading = by_opencv),
    SIGNATURE(0, "PF\n", "PFM", .reading = by_opencv),
    SIGNATURE(0, "Pf\n", "PFM", .reading = "cv2.imdecode(b, cv2.IMREAD_UNCHANGED)"),
    SIGNATURE(0, "qoif", "QOI", .reading = by_pillow),
    SIGNATURE(0, "\0\0\1\0", "ICO", .reading = by_pillow),
    SIGNATURE(0, "<svg", "SVG",
              .reading = "np.array(PIL.Image.open(io.BytesIO(cairosvg.svg2png(bytes(b)))).convert('RGB'))"),
};

/* What a failed download or checkout leaves under an image's name. */
static const signature impostors[] = {
    SIGNATURE(0, "<!DOCTYPE", "an HTML page"),
    SIGNATURE(0, "<!doctype", "an HTML page"),
    SIGNATURE(0, "<html", "an HTML page"),
    SIGNATURE(0, "<HTML", "an HTML page"),
    SIGNATURE(0, "<?xml", "an XML document"),
    SIGNATURE(0, "version https://git-lfs", "a Git LFS pointer"),
    SIGNATURE(0, "\0\5\x16\7", "a macOS resource fork"),
    SIGNATURE(0, "%PDF", "a PDF document"),
    SIGNATURE(0, "PK\3\4", "a ZIP archive"),
    SIGNATURE(0, "\x1f\x8b", "GZIP data"),
};

static const signature *find(const signature *list, size_t count, const uint8_t *bytes, size_t size)
{
    for (const signature *known = list; known < list + count; known++)
        if (size >= known->offset + known->length &&
            memcmp(bytes + known->offset, known->bytes, known->length) == 0)
            return known;
    return NULL;
}

/* A DICOM file may start with a TIFF's header, behind which there need be no image. */
static const signature *find_decodable(const uint8_t *bytes, size_t size)
{
    const signature *found = find(decodable, FL_COUNT_OF(decodable), bytes, size);
    return found && found->format == FL_IMAGE_TIFF && find(other_images, 1, bytes, size) ? NULL : found;
}

fl_error fl_image_map_advice(const char *expression)
{
    fl_error advice;
    fl_error_set(&advice, "convert it to PNG, or in Python put this in place of the decoding: %s%s%s",
                 "data.map(lambda b: ", expression, ", 'image')");
    return advice;
}

fl_status fl_image_format_of(const uint8_t *bytes, size_t size, fl_image_format *format, fl_error *err)
{
    if (size == 0)
        return fl_fail(err, FL_ERR_DATA, "the file is empty; fetch it again or remove it");
    const signature *found = find_decodable(bytes, size);
    if (found) {
        *format = found->format;
        return FL_OK;
    }
    if (!err) /* The rest only words the message. */
        return FL_ERR_DATA;
    found = find(other_images, FL_COUNT_OF(other_images), bytes, size);
    if (found)
        return fl_fail(err, FL_ERR_DATA, "the image is in %s format, which feedline does not read; %s",
                       found->name, fl_image_map_advice(found->reading).message);
    size_t blank = 0;
    while (blank < size && (bytes[blank] == ' ' || bytes[blank] == '\n' || bytes[blank] == '\r'))
        blank++;
    found = find(impostors, FL_COUNT_OF(impostors), bytes + blank, size - blank);
    if (found)
        return fl_fail(err, FL_ERR_DATA, "this is %s, not an image; fetch it again or remove it",
                       found->name);
    char start[3 * 8 + 1] = "";
    for (size_t i = 0; i < FL_MIN(size, 8); i++)
        snprintf(start + 3 * i, sizeof start - 3 * i, " %02x", bytes[i]);
    return fl_fail(err, FL_ERR_DATA,
                   "this is not a JPEG, PNG, WebP, TIFF, BMP, GIF or PNM image (it starts with the bytes%s); "
                   "remove it, or if Pillow reads it, %s",
                   start, fl_image_map_advice(by_pillow).message);
}

const char *fl_image_format_name(const uint8_t *bytes, size_t size)
{
    const signature *found = find_decodable(bytes, size);
    if (!found)
        found = find(other_images, FL_COUNT_OF(other_images), bytes, size);
    return found ? found->name : NULL;
}

fl_status fl_image_check_extent(fl_extent extent, fl_error *err)
{
    if (extent.height < 1 || extent.width < 1)
        return fl_fail(err, FL_ERR_DATA, "an image of height %" PRId64 " and width %" PRId64 " has no pixels",
                       extent.height, extent.width);
    if (FL_MAX(extent.height, extent.width) > FL_MAX_IMAGE_SIDE ||
        extent.height * extent.width > FL_MAX_IMAGE_PIXELS)
        return fl_fail(err, FL_ERR_DATA,
                       "an image of height %" PRId64 " and width %" PRId64 " is beyond the limit of %" PRId64
                       " pixels, or %d a side; make it smaller",
                       extent.height, extent.width, FL_MAX_IMAGE_PIXELS, FL_MAX_IMAGE_SIDE);
    return FL_OK;
}

static fl_status check_pixels(fl_extent extent, int64_t most, const char *advice, fl_error *err)
{
    fl_status status = fl_image_check_extent(extent, err);
    if (status != FL_OK || extent.height * extent.width <= most)
        return status;
    return fl_fail(err, FL_ERR_DATA,
                   "an image of height %" PRId64 " and width %" PRId64 " is beyond the limit of %" PRId64
                   " pixels; %s",
                   extent.height, extent.width, most, advice);
}

fl_status fl_image_check_stored(fl_extent stored, fl_decoding decoding, fl_error *err)
{
    return check_pixels(stored, decoding.max_pixels ? decoding.max_pixels : FL_USUAL_IMAGE_PIXELS,
                        "make it smaller, or raise `max_pixels` of `decode`", err);
}

fl_status fl_image_check_made(fl_extent made, fl_extent input, fl_error *err)
{
    return check_pixels(made, FL_MAX(input.height * input.width, FL_USUAL_IMAGE_PIXELS),
                        "choose a smaller size", err);
}

void fl_rgb_to_gray(uint8_t *pixels, size_t count)
{
    const uint8_t *rgb = pixels;
    for (size_t i = 0; i < count; i++, rgb += FL_RGB_CHANNELS)
        pixels[i] = (uint8_t)((rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16);
}

void fl_picture_to_gray(fl_picture *rgb)
{
    fl_rgb_to_gray(rgb->pixels, (size_t)(rgb->extent.height * rgb->extent.width));
    rgb->channels = 1;
}
