/* PNG to 8-bit RGB. Alpha is dropped, 16-bit samples keep their high byte, and gamma is ignored. */
#pragma once

#include "core/arena.h"
#include "formats/image.h"

/* The whole file is read and checked. `*pixels` is height × width × 3 bytes in `arena`. */
FL_NODISCARD fl_status fl_png_decode(const uint8_t *bytes, size_t size, fl_arena *arena, fl_extent *extent,
                                     uint8_t **pixels, fl_error *err);

const char *fl_png_version(void);
