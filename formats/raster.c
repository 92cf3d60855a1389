#include "formats/raster.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"

/* The limit on pixels is meant for four channels of 16 bits at most, so a wider pixel counts as several. */
#define WIDEST_USUAL_PIXEL 8

fl_status fl_raster_begin(fl_raster *raster, fl_decoding decoding, fl_arena *arena, fl_error *err)
{
    fl_picture *stored = &raster->stored;
    fl_status status = fl_image_check_stored(stored->extent, decoding, err);
    if (status != FL_OK)
        return status;
    int64_t pixel_size = stored->channels * (int64_t)fl_dtype_size(stored->dtype),
            size = stored->extent.height * stored->extent.width * pixel_size,
            most = WIDEST_USUAL_PIXEL * (decoding.max_pixels ? decoding.max_pixels : FL_USUAL_IMAGE_PIXELS);
    if (size > most)
        return fl_fail(err, FL_ERR_DATA,
                       "an image of %" PRId64 " bytes in %d channels is beyond the limit of %" PRId64
                       " bytes; make it smaller, or raise `max_pixels` of `decode`",
                       size, stored->channels, most);
    stored->pixels = arena ? fl_arena_alloc(arena, (size_t)size) : NULL;
    return !arena || stored->pixels ? FL_OK : fl_fail_memory(err);
}

void fl_unpack_samples(void *out, const uint8_t *packed, size_t count, int bits)
{
    uint32_t held = 0;
    int held_bits = 0;
    for (size_t i = 0; i < count; i++) {
        for (; held_bits < bits; held_bits += 8)
            held = held << 8 | *packed++;
        held_bits -= bits;
        uint32_t sample = held >> held_bits & ((1U << bits) - 1);
        if (bits > 8)
            ((uint16_t *)out)[i] = (uint16_t)sample;
        else
            ((uint8_t *)out)[i] = (uint8_t)sample;
    }
}

int fl_raster_channels(const fl_raster *raster)
{
    for (int i = 0; raster->colours == FL_COLOURS_PALETTE && i < FL_PALETTE_SIZE; i++)
        if (memcmp(raster->palette[i], raster->palette[i] + 1, FL_RGB_CHANNELS - 1) != 0)
            return FL_RGB_CHANNELS + raster->has_alpha;
    return raster->stored.channels;
}

static size_t pixel_count(const fl_picture *picture)
{
    return (size_t)(picture->extent.height * picture->extent.width);
}

/* In place. Deep samples keep their high bits, and the rest are scaled as Pillow scales them. */
static void scale_to_bytes(fl_raster *raster)
{
    fl_picture *stored = &raster->stored;
    int bits = stored->traits.bits;
    size_t count = pixel_count(stored) * (size_t)stored->channels;
    unsigned white = raster->white ? raster->white : (1U << bits) - 1;
    uint8_t *bytes = stored->pixels;
    if (stored->dtype == FL_U8 && white == UINT8_MAX)
        return;
    for (size_t i = 0; i < count; i++) {
        uint16_t sample = bytes[i];
        if (stored->dtype == FL_U16)
            memcpy(&sample, bytes + i * sizeof sample, sizeof sample);
        bytes[i] = bits > 8 && !raster->white
                       ? (uint8_t)(sample >> (bits - 8))
                       : (uint8_t)nearbyint((double)FL_MIN(sample, white) / white * 255);
    }
}

static int colour_channels(fl_colours colours)
{
    return colours == FL_COLOURS_CMYK ? 4 : colours == FL_COLOURS_RGB ? FL_RGB_CHANNELS : 1;
}

static inline void colour_of(const fl_raster *raster, const uint8_t *in, uint8_t out[FL_RGBA_CHANNELS])
{
    out[FL_ALPHA] = UINT8_MAX;
    if (raster->colours == FL_COLOURS_PALETTE)
        memcpy(out, raster->palette[*in], FL_RGBA_CHANNELS);
    else if (raster->colours == FL_COLOURS_GRAY)
        memset(out, raster->is_inverted ? UINT8_MAX - *in : *in, FL_RGB_CHANNELS);
    else if (raster->colours == FL_COLOURS_RGB)
        memcpy(out, in, FL_RGB_CHANNELS);
    else
        for (int i = 0; i < FL_RGB_CHANNELS; i++)
            out[i] = (uint8_t)(((255 - in[i]) * (255 - in[FL_RGB_CHANNELS]) + 127) / 255);
    if (!raster->has_alpha)
        return;
    unsigned alpha = out[FL_ALPHA] = in[colour_channels(raster->colours)];
    for (int i = 0; raster->is_premultiplied && i < FL_RGB_CHANNELS; i++)
        out[i] = alpha ? (uint8_t)FL_MIN(out[i] * 255U / alpha, 255) : 0;
}

static fl_status check_has_colours(const fl_raster *raster, fl_decoding decoding, fl_error *err)
{
    const fl_picture *stored = &raster->stored;
    if (raster->colours == FL_COLOURS_OTHER || (stored->dtype != FL_U8 && stored->dtype != FL_U16))
        return fl_fail(err, FL_ERR_DATA,
                       "the image has %d channel%s of %s, which stand%s for no RGB colours; give decode "
                       "`mode: unchanged`, and scale the values yourself",
                       stored->channels, stored->channels == 1 ? "" : "s", fl_dtype_name(stored->dtype),
                       stored->channels == 1 ? "s" : "");
    if (decoding.as_pillow && stored->dtype != FL_U8)
        return fl_fail(err, FL_ERR_DATA, "Pillow may clip this %d-bit image at 255; leave out `as_pillow`",
                       stored->traits.bits);
    return FL_OK;
}

fl_status fl_raster_convert(fl_raster *raster, fl_decoding decoding, fl_arena *arena, fl_picture *picture,
                            fl_error *err)
{
    const fl_picture *stored = &raster->stored;
    size_t count = pixel_count(stored), step = (size_t)stored->channels;
    *picture = *stored;
    if (decoding.mode == FL_MODE_UNCHANGED) {
        /* As in Pillow, so that a scanned mask is 0 where it is black. */
        for (size_t i = 0; raster->is_inverted && stored->dtype == FL_U8 && i < count; i++)
            picture->pixels[i * step] ^= (uint8_t)((1U << stored->traits.bits) - 1);
        return FL_OK;
    }
    fl_status status = check_has_colours(raster, decoding, err);
    if (status != FL_OK)
        return status;
    if (raster->colours != FL_COLOURS_PALETTE)
        scale_to_bytes(raster);
    bool keeps_alpha = decoding.mode == FL_MODE_RGBA && stored->traits.has_transparency;
    picture->dtype = FL_U8;
    picture->channels = FL_RGB_CHANNELS + keeps_alpha;
    picture->traits.has_more_channels =
        stored->channels > colour_channels(raster->colours) + raster->has_alpha;
    if (raster->colours == FL_COLOURS_RGB && stored->channels == FL_RGB_CHANNELS)
        return FL_OK;
    /* Each pixel is written with its alpha, which the next may overwrite. */
    uint8_t *out = picture->pixels = fl_arena_alloc(arena, count * (size_t)picture->channels + 1);
    if (!out)
        return fl_fail_memory(err);
    for (size_t i = 0; i < count; i++, out += FL_RGB_CHANNELS + keeps_alpha)
        colour_of(raster, stored->pixels + i * step, out);
    return FL_OK;
}
