/* WebP, lossy or lossless. Of an animation, the first frame on a transparent black canvas. */
#pragma once

#include "base/arena.h"
#include "formats/image.h"

/* The pixels are in `arena`. Without one only the headers are read. `gray` gives RGB. */
FL_NODISCARD fl_status fl_webp_decode(const uint8_t *bytes, size_t size, fl_decoding decoding,
                                      fl_arena *arena, fl_picture *picture, fl_error *err);
