#include "formats/image.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

typedef struct signature {
    size_t offset, length;
    const char *bytes, *name;
} signature;

#define SIGNATURE(offset, bytes, name)                                                                       \
    {                                                                                                        \
        offset, sizeof(bytes) - 1, bytes, name                                                               \
    }

static const signature decodable[] = {
    [FL_IMAGE_JPEG] = SIGNATURE(0, "\xff\xd8", "JPEG"),
    [FL_IMAGE_PNG] = SIGNATURE(0, "\x89PNG", "PNG"),
    [FL_IMAGE_WEBP] = SIGNATURE(8, "WEBP", "WebP"),
};

static const signature other_images[] = {
    SIGNATURE(0, "GIF8", "GIF"),       SIGNATURE(0, "BM", "BMP"),
    SIGNATURE(0, "II*\0", "TIFF"),     SIGNATURE(0, "MM\0*", "TIFF"),
    SIGNATURE(0, "II+\0", "TIFF"),     SIGNATURE(4, "ftypavi", "AVIF"),
    SIGNATURE(4, "ftyphei", "HEIF"),   SIGNATURE(4, "ftypmif1", "HEIF"),
    SIGNATURE(4, "jP  ", "JPEG 2000"), SIGNATURE(0, "\xff\x4f\xff\x51", "JPEG 2000"),
    SIGNATURE(4, "JXL ", "JPEG XL"),   SIGNATURE(0, "\xff\x0a", "JPEG XL"),
    SIGNATURE(0, "8BPS", "Photoshop"), SIGNATURE(128, "DICM", "DICOM"),
    SIGNATURE(0, "v/1\1", "OpenEXR"),  SIGNATURE(0, "#?RADIANCE", "Radiance HDR"),
    SIGNATURE(0, "qoif", "QOI"),       SIGNATURE(0, "\0\0\1\0", "ICO"),
    SIGNATURE(0, "<svg", "SVG"),       SIGNATURE(0, "P1", "PBM"),
    SIGNATURE(0, "P4", "PBM"),         SIGNATURE(0, "P2", "PGM"),
    SIGNATURE(0, "P5", "PGM"),         SIGNATURE(0, "P3", "PPM"),
    SIGNATURE(0, "P6", "PPM"),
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

fl_status fl_image_format_of(const uint8_t *bytes, size_t size, fl_image_format *format, fl_error *err)
{
    if (size == 0)
        return fl_fail(err, FL_ERR_DATA, "the file is empty; fetch it again or remove it");
    const signature *found = find(decodable, FL_COUNT_OF(decodable), bytes, size);
    if (found) {
        *format = (fl_image_format)(found - decodable);
        return FL_OK;
    }
    if (!err) /* The rest only words the message. */
        return FL_ERR_DATA;
    found = find(other_images, FL_COUNT_OF(other_images), bytes, size);
    if (found)
        return fl_fail(err, FL_ERR_DATA, "the image is in %s format; convert it to JPEG, PNG or WebP",
                       found->name);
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
                   "this is not a JPEG, PNG or WebP image (it starts with the bytes%s); convert or remove it",
                   start);
}

const char *fl_image_format_name(const uint8_t *bytes, size_t size)
{
    const signature *found = find(decodable, FL_COUNT_OF(decodable), bytes, size);
    if (!found)
        found = find(other_images, FL_COUNT_OF(other_images), bytes, size);
    return found ? found->name : NULL;
}

bool fl_image_is_evident(const uint8_t *bytes, size_t size)
{
    const signature *found = find(decodable, FL_COUNT_OF(decodable), bytes, size);
    if (found == &decodable[FL_IMAGE_JPEG])
        return size > 4 && bytes[2] == 0xff && bytes[3] >= 0xc0 && bytes[3] != 0xff && bytes[3] != 0xd8;
    return found && (found != &decodable[FL_IMAGE_WEBP] || memcmp(bytes, "RIFF", 4) == 0);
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
