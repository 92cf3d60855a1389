/* A file's samples as they are stored, and how they become the pixels that a job asks for. */
#pragma once

#include "base/arena.h"
#include "formats/image.h"

#define FL_PALETTE_SIZE 256

typedef enum fl_colours {
    FL_COLOURS_GRAY,
    FL_COLOURS_PALETTE,
    FL_COLOURS_RGB,
    FL_COLOURS_CMYK,
    FL_COLOURS_OTHER /* Bands or a colour space that only `unchanged` can give. */
} fl_colours;

typedef struct fl_raster {
    fl_picture stored; /* A sample of fewer bits than its type is not scaled up. */
    fl_colours colours;
    bool has_alpha, is_premultiplied; /* The channel after the colours. */
    bool is_inverted;                 /* Gray in which 0 is white. */
    unsigned white;                   /* The largest sample; 0 if that is the largest of its bits. */
    uint8_t palette[FL_PALETTE_SIZE][FL_RGBA_CHANNELS];
} fl_raster;

/* Each fills a zeroed raster. Without an arena only the header is read. */
typedef fl_status fl_raster_reader(const uint8_t *bytes, size_t size, fl_decoding decoding, fl_arena *arena,
                                   fl_raster *raster, fl_error *err);

/* Once its extent, channels and type are set: hold it to the limits, and give it memory if there is an arena.
 */
FL_NODISCARD fl_status fl_raster_begin(fl_raster *raster, fl_decoding decoding, fl_arena *arena,
                                       fl_error *err);

/* Samples of up to 16 bits, the first in a byte's highest bits, become uint8, or uint16 if they need it. */
void fl_unpack_samples(void *out, const uint8_t *packed, size_t count, int bits);

/* Its channels as a viewer would count them: a palette has 3, or 1 if it is all gray. */
int fl_raster_channels(const fl_raster *raster);

/* For `unchanged`, or else to 8-bit RGB, with alpha if there is transparency and the mode keeps it. */
FL_NODISCARD fl_status fl_raster_convert(fl_raster *raster, fl_decoding decoding, fl_arena *arena,
                                         fl_picture *picture, fl_error *err);
