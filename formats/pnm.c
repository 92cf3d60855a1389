#include "formats/pnm.h"

#include <string.h>

#include "base/numbers.h"
#include "formats/protobuf.h"

#define TOO_LARGE (INT64_C(1) << 31)

typedef struct pnm {
    fl_span rest;
    bool is_text, is_bitmap;
    int channels;
    fl_extent extent;
    int64_t white;
} pnm;

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static void skip_comment(fl_span *text)
{
    if (text->next < text->end && *text->next == '#')
        while (text->next < text->end && *text->next != '\n' && *text->next != '\r')
            text->next++;
}

/* -1 if there is none. A bitmap's digits need nothing between them. */
static int64_t take_number(fl_span *text, bool is_one_digit)
{
    for (skip_comment(text); text->next < text->end && is_blank(*text->next); skip_comment(text))
        text->next++;
    int64_t number = -1;
    while (text->next < text->end && *text->next >= '0' && *text->next <= '9' &&
           !(is_one_digit && number >= 0)) {
        number = FL_MAX(number, 0) * 10 + (*text->next++ - '0');
        number = FL_MIN(number, TOO_LARGE);
    }
    return number;
}

/* The first two bytes are known to be P1 to P6. */
static bool read_header(const uint8_t *bytes, size_t size, pnm *file)
{
    int kind = bytes[1] - '1';
    *file =
        (pnm){ { bytes + 2, bytes + size }, kind < 3, kind % 3 == 0, kind % 3 == 2 ? FL_RGB_CHANNELS : 1 };
    file->extent.width = take_number(&file->rest, false);
    file->extent.height = take_number(&file->rest, false);
    file->white = file->is_bitmap ? 1 : take_number(&file->rest, false);
    skip_comment(&file->rest);
    return file->extent.width >= 0 && file->extent.height >= 0 && file->white > 0 &&
           file->white <= UINT16_MAX && file->rest.next < file->rest.end && is_blank(*file->rest.next++);
}

static int stored_bits(const pnm *file)
{
    return file->is_bitmap ? 1 : file->white > UINT8_MAX ? 16 : 8;
}

static size_t row_size(const pnm *file)
{
    return (size_t)fl_divide_up(file->extent.width * file->channels * stored_bits(file), 8);
}

bool fl_pnm_is_evident(const uint8_t *bytes, size_t size)
{
    pnm file;
    return read_header(bytes, size, &file) && !file.is_text &&
           fl_image_check_extent(file.extent, NULL) == FL_OK &&
           fl_span_size(file.rest) == row_size(&file) * (size_t)file.extent.height;
}

static fl_status fail_truncated(fl_error *err)
{
    return fl_fail(err, FL_ERR_DATA,
                   "the PNM is truncated: it stops before its last pixel; fetch it again or remove it");
}

static fl_status read_binary(const pnm *file, const fl_picture *picture, fl_error *err)
{
    size_t height = (size_t)file->extent.height, stride = row_size(file),
           samples = (size_t)(file->extent.width * file->channels);
    if (fl_span_size(file->rest) < height * stride)
        return fail_truncated(err);
    if (picture->pixels && stored_bits(file) == 8)
        memcpy(picture->pixels, file->rest.next, height * stride);
    for (size_t y = 0; picture->pixels && stored_bits(file) != 8 && y < height; y++)
        fl_unpack_samples(picture->pixels + y * samples * fl_dtype_size(picture->dtype),
                          file->rest.next + y * stride, samples, stored_bits(file));
    return FL_OK;
}

static fl_status read_text(pnm *file, const fl_picture *picture, fl_error *err)
{
    for (int64_t i = 0; i < file->extent.height * file->extent.width * file->channels; i++) {
        int64_t sample = take_number(&file->rest, file->is_bitmap);
        if (sample < 0 && fl_span_size(file->rest) == 0)
            return fail_truncated(err);
        if (sample < 0 || sample > file->white)
            return fl_fail(
                err, FL_ERR_DATA,
                "the PNM cannot be decoded (a sample is no number from 0 to %d); replace or remove it",
                (int)file->white);
        if (picture->dtype == FL_U16)
            ((uint16_t *)picture->pixels)[i] = (uint16_t)sample;
        else
            picture->pixels[i] = (uint8_t)sample;
    }
    return FL_OK;
}

fl_status fl_pnm_read(const uint8_t *bytes, size_t size, fl_decoding decoding, fl_arena *arena,
                      fl_raster *raster, fl_error *err)
{
    pnm file;
    if (!read_header(bytes, size, &file))
        return fl_fail(err, FL_ERR_DATA, "the PNM's header is damaged or cut short; replace or remove it");
    raster->colours = file.channels == 1 ? FL_COLOURS_GRAY : FL_COLOURS_RGB;
    raster->is_inverted = file.is_bitmap;
    /* Pillow has no colours for 16-bit gray, which therefore keeps its high byte like a PNG's. */
    raster->white = file.channels == 1 && file.white == UINT16_MAX ? 0 : (unsigned)file.white;
    raster->stored = (fl_picture){ file.extent, .channels = file.channels,
                                   .dtype = file.white > UINT8_MAX ? FL_U16 : FL_U8,
                                   .traits = { 32 - __builtin_clz((unsigned)file.white) } };
    fl_status status = fl_raster_begin(raster, decoding, arena, err);
    if (status != FL_OK)
        return status;
    if (!file.is_text)
        return read_binary(&file, &raster->stored, err);
    return arena ? read_text(&file, &raster->stored, err) : FL_OK;
}
