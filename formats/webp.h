/* WebP, lossy or lossless. Of an animation, the first frame on a transparent black canvas. */
#pragma once

#include "base/arena.h"
#include "formats/image.h"

/* Read only the headers: the size and the file's own channels. */
FL_NODISCARD fl_status fl_webp_measure(const uint8_t *bytes, size_t size, fl_picture *picture, fl_error *err);

/* The pixels are in `arena`. */
FL_NODISCARD fl_status fl_webp_decode(const uint8_t *bytes, size_t size, fl_decoding decoding,
                                      fl_arena *arena, fl_picture *picture, fl_error *err);
