/* PNG. Gamma is ignored. For RGB and gray, alpha is dropped and 16-bit samples keep their high byte. */
#pragma once

#include "base/arena.h"
#include "formats/image.h"

/*
 * The whole file is read and checked, and the pixels are in `arena`. `gray` gives RGB unless the file is
 * gray. Without an arena only the header is read, with the file's own channels, of which a palette has 3.
 */
FL_NODISCARD fl_status fl_png_decode(const uint8_t *bytes, size_t size, fl_decoding decoding, fl_arena *arena,
                                     fl_picture *picture, fl_error *err);
