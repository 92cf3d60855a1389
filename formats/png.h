/* PNG. Gamma is ignored. For RGB and gray, alpha is dropped and 16-bit samples keep their high byte. */
#pragma once

#include "base/arena.h"
#include "formats/image.h"

/* Read only the header: the size and the file's own channels, of which a palette has 3. */
FL_NODISCARD fl_status fl_png_measure(const uint8_t *bytes, size_t size, fl_picture *picture, fl_error *err);

/* The whole file is read and checked. The pixels are in `arena`. */
FL_NODISCARD fl_status fl_png_decode(const uint8_t *bytes, size_t size, fl_decoding decoding, fl_arena *arena,
                                     fl_picture *picture, fl_error *err);
