/* Questions that take every image codec to answer. */
#pragma once

#include "formats/image.h"

/* A file's size as stored, whatever its EXIF orientation. It is not decoded. */
FL_NODISCARD fl_status fl_image_measure(const uint8_t *bytes, size_t size, fl_extent *extent, fl_error *err);

/* Of the libraries, for a fingerprint. */
const char *fl_image_codec_versions(void);
