/* Questions that take every image codec to answer. */
#pragma once

#include "base/arena.h"
#include "formats/image.h"

/* A file's size as stored, whatever its EXIF orientation. It is not decoded. */
FL_NODISCARD fl_status fl_image_measure(const uint8_t *bytes, size_t size, fl_extent *extent, fl_error *err);

/* Of the libraries, for a fingerprint. */
const char *fl_image_codec_versions(void);

/*
 * For a file that decodes: "transparency", "16-bit samples", "an animation", or NULL. An alpha channel that
 * is opaque everywhere is no loss, and telling takes another decoding, into `arena`.
 */
FL_NODISCARD fl_status fl_image_beyond_rgb(const uint8_t *bytes, size_t size, int64_t max_pixels,
                                           fl_arena *arena, const char **what, fl_error *err);
