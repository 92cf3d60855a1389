/* Pixels to JPEG and PNG files, in an arena. The picture's orientation is written as EXIF. */
#pragma once

#include <string.h>

#include "base/arena.h"
#include "formats/image.h"

#define FL_MAX_JPEG_SIDE 65500

typedef struct fl_encoded {
    uint8_t *bytes;
    size_t size, capacity;
} fl_encoded;

typedef enum fl_subsampling {
    FL_SUBSAMPLE_420,
    FL_SUBSAMPLE_422,
    FL_SUBSAMPLE_444,
    FL_SUBSAMPLINGS
} fl_subsampling;

/* The picture has 8 bits and 1 or 3 channels, and no side beyond FL_MAX_JPEG_SIDE. */
FL_NODISCARD fl_status fl_jpeg_encode(const fl_picture *picture, int quality, fl_subsampling subsampling,
                                      fl_arena *arena, fl_encoded *out, fl_error *err);

/* The picture has 1 to 4 channels. `level` is zlib's. */
FL_NODISCARD fl_status fl_png_encode(const fl_picture *picture, int level, fl_arena *arena, fl_encoded *out,
                                     fl_error *err);

/* For the encoders: move the file to where `more` bytes fit after it. False when memory runs out. */
static inline bool fl_encoded_grow(fl_encoded *file, size_t more, fl_arena *arena)
{
    size_t capacity = 2 * file->capacity + more;
    uint8_t *bytes = fl_arena_alloc(arena, capacity);
    if (!bytes)
        return false;
    if (file->size > 0)
        memcpy(bytes, file->bytes, file->size);
    *file = (fl_encoded){ bytes, file->size, capacity };
    return true;
}
