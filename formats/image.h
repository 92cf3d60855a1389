/* What the image formats share: telling them apart, and the limits on an image's size. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/error.h"

#define FL_MAX_IMAGE_SIDE 1000000
#define FL_MAX_IMAGE_PIXELS (1 << 28)

/* Decoders give 8-bit RGB. */
#define FL_RGB_CHANNELS 3

typedef struct fl_extent {
    int64_t height, width;
} fl_extent;

typedef struct fl_box {
    int64_t top, left, height, width;
} fl_box;

typedef enum fl_image_format {
    FL_IMAGE_JPEG,
    FL_IMAGE_PNG
} fl_image_format;

/* By content. Anything that cannot be decoded is FL_ERR_DATA, with a message that says what it is instead. */
FL_NODISCARD fl_status fl_image_format_of(const uint8_t *bytes, size_t size, fl_image_format *format,
                                          fl_error *err);

/* FL_ERR_DATA if an image of this size is empty or beyond the limits. */
FL_NODISCARD fl_status fl_image_check_extent(fl_extent extent, fl_error *err);

/* Of the codec libraries. */
const char *fl_image_codec_versions(void);
