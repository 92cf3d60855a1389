/* What an image file holds that one frame of 8-bit RGB does not. */
#pragma once

#include "base/arena.h"
#include "formats/image.h"

/*
 * For a file that decodes: "transparency", "16-bit samples", "an animation", or NULL. An alpha channel that
 * is opaque everywhere is no loss, and telling takes another decoding, into `arena`.
 */
FL_NODISCARD fl_status fl_image_beyond_rgb(const uint8_t *bytes, size_t size, int64_t max_pixels,
                                           fl_arena *arena, const char **what, fl_error *err);
