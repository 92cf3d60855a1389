/*
 * The pixels of an ordinary PNG, inflated by ISA-L, which is several times faster than the zlib beneath
 * libpng. Anything unusual or damaged is left to libpng, which alone decides what is an error.
 */
#pragma once

#include "base/arena.h"
#include "formats/image.h"

/*
 * For a file whose header libpng has accepted: 8-bit samples, not interlaced, with the picture's extent and
 * channels. Sets its pixels, or returns false.
 */
FL_NODISCARD bool fl_png_read_directly(const uint8_t *bytes, size_t size, fl_arena *arena,
                                       fl_picture *picture);
