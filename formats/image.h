/* What the image formats share: telling them apart, and the limits on an image's size. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "formats/exif.h"
#include "model/dtype.h"

#define FL_MAX_IMAGE_SIDE 1000000
#define FL_MAX_IMAGE_PIXELS (INT64_C(1) << 32)
#define FL_USUAL_IMAGE_PIXELS (INT64_C(1) << 28) /* The limit, unless a job raises it. */

/* Each scan of a progressive file is a pass over the whole image. Encoders write about ten. */
#define FL_MAX_JPEG_SCANS 256

#define FL_RGB_CHANNELS 3
#define FL_RGBA_CHANNELS 4
#define FL_ALPHA 3

typedef struct fl_extent {
    int64_t height, width;
} fl_extent;

typedef struct fl_box {
    int64_t top, left, height, width;
} fl_box;

typedef enum fl_image_format {
    FL_IMAGE_JPEG,
    FL_IMAGE_PNG,
    FL_IMAGE_WEBP,
    FL_IMAGE_TIFF,
    FL_IMAGE_BMP,
    FL_IMAGE_GIF,
    FL_IMAGE_PNM
} fl_image_format;

typedef enum fl_pixel_mode {
    FL_MODE_RGB,
    FL_MODE_GRAY,
    FL_MODE_UNCHANGED, /* The file's own channels and depth; a palette's indices. */
    FL_MODE_RGBA       /* For no job: RGB, with alpha if the file has any transparency. */
} fl_pixel_mode;

/* What a decoder is asked for. Zeroed: 8-bit RGB, as stored. */
typedef struct fl_decoding {
    fl_pixel_mode mode;
    bool apply_exif;
    int64_t min_size;   /* If above 0, a JPEG is halved up to three times while its sides stay this long. */
    int64_t max_pixels; /* 0 for FL_USUAL_IMAGE_PIXELS. */
    bool as_pillow;     /* Refuse what Pillow would read differently. */
    const uint8_t *background; /* Optional: the RGB colour that shows through transparent pixels. */
} fl_decoding;

/* What a file holds, whichever pixels are asked of it. */
typedef struct fl_image_traits {
    int bits;              /* Of each sample. */
    bool has_transparency; /* Alpha or a transparent colour, which perhaps no pixel uses. */
    bool is_animated, has_more_pages;
    bool has_more_channels; /* Besides colours and alpha. Set only where they have been dropped. */
} fl_image_traits;

/* What it gives. Setting the image upright is left to the caller. */
typedef struct fl_picture {
    fl_extent extent; /* As stored, after any halving. */
    int halvings;
    int channels;
    fl_dtype dtype;
    fl_orientation orientation; /* Upright unless apply_exif was asked for. */
    uint8_t *pixels;
    fl_image_traits traits;
} fl_picture;

/* In place, with the weights and rounding of Pillow's convert("L"). */
void fl_rgb_to_gray(uint8_t *pixels, size_t count);
void fl_picture_to_gray(fl_picture *rgb);

/* By content. Anything that cannot be decoded is FL_ERR_DATA, with a message that says what it is instead. */
FL_NODISCARD fl_status fl_image_format_of(const uint8_t *bytes, size_t size, fl_image_format *format,
                                          fl_error *err);

/* "JPEG", "GIF": by content, whether or not it can be decoded. NULL if it is no known image format. */
const char *fl_image_format_name(const uint8_t *bytes, size_t size);

/* For the message on a file that `decode` cannot read: the `map` that does, given this Python expression. */
fl_error fl_image_map_advice(const char *expression);

/* FL_ERR_DATA if an image of this size is empty, or beyond the limits that no job can raise. */
FL_NODISCARD fl_status fl_image_check_extent(fl_extent extent, fl_error *err);

/* The same for a file that is about to be decoded, which is also held to `max_pixels`. */
FL_NODISCARD fl_status fl_image_check_stored(fl_extent stored, fl_decoding decoding, fl_error *err);

/* And for an image that an op makes, which may exceed the usual limit only as far as its input does. */
FL_NODISCARD fl_status fl_image_check_made(fl_extent made, fl_extent input, fl_error *err);
