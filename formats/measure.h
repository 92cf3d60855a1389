/* An image file's size, without decoding it. */
#pragma once

#include "formats/image.h"

/* As stored, whatever its EXIF orientation. */
FL_NODISCARD fl_status fl_image_measure(const uint8_t *bytes, size_t size, fl_extent *extent, fl_error *err);
