#include "formats/bmp.h"

#include <string.h>

#include "base/numbers.h"

enum {
    PIXELS_AT = 10,
    HEADER_AT = 14,
    CORE_HEADER_SIZE = 12, /* OS/2's, with sides of 16 bits. */
    USUAL_HEADER_SIZE = 40,
    HEADER_SIZE_WITH_ALPHA = 56,
    MASKS_AT = HEADER_AT + USUAL_HEADER_SIZE
};

enum {
    UNCOMPRESSED,
    RUNS_OF_8_BITS,
    RUNS_OF_4_BITS,
    BIT_FIELDS
};

/* What follows a run length of 0. A greater number counts the pixels that are spelled out. */
enum {
    END_OF_ROW,
    END_OF_IMAGE,
    MOVE
};

typedef struct bmp {
    const uint8_t *bytes;
    size_t size, start; /* The latter is where the pixels are. */
    uint32_t header_size, bits, compression, colour_count, masks[FL_RGBA_CHANNELS];
    bool is_top_down;
} bmp;

static uint32_t little_endian(const uint8_t *bytes, size_t length)
{
    uint32_t number = 0;
    while (length-- > 0)
        number = number << 8 | bytes[length];
    return number;
}

/* 0 if it lies beyond the end. */
static uint32_t number_at(const bmp *file, size_t offset, size_t length)
{
    return offset + length <= file->size ? little_endian(file->bytes + offset, length) : 0;
}

bool fl_bmp_is_evident(const uint8_t *bytes, size_t size)
{
    static const uint32_t header_sizes[] = { CORE_HEADER_SIZE, USUAL_HEADER_SIZE, 52, 56, 64, 108, 124 };
    for (size_t i = 0; i < FL_COUNT_OF(header_sizes); i++)
        if (number_at(&(bmp){ bytes, size }, HEADER_AT, 4) == header_sizes[i])
            return memcmp(bytes, "BM", 2) == 0;
    return false;
}

static fl_status fail_truncated(fl_error *err)
{
    return fl_fail(err, FL_ERR_DATA,
                   "the BMP is truncated: it stops before its last pixel; fetch it again or remove it");
}

static fl_status fail_unreadable(const char *reason, fl_error *err)
{
    return fl_fail(err, FL_ERR_DATA, "the BMP cannot be decoded (%s); replace or remove it", reason);
}

static fl_extent read_header(bmp *file)
{
    file->start = number_at(file, PIXELS_AT, 4);
    file->header_size = number_at(file, HEADER_AT, 4);
    if (file->header_size == CORE_HEADER_SIZE) {
        file->bits = number_at(file, HEADER_AT + 10, 2);
        return (fl_extent){ number_at(file, HEADER_AT + 6, 2), number_at(file, HEADER_AT + 4, 2) };
    }
    int64_t height = (int32_t)number_at(file, HEADER_AT + 8, 4);
    file->is_top_down = height < 0;
    file->bits = number_at(file, HEADER_AT + 14, 2);
    file->compression = number_at(file, HEADER_AT + 16, 4);
    file->colour_count = number_at(file, HEADER_AT + 32, 4);
    return (fl_extent){ height < 0 ? -height : height, (int32_t)number_at(file, HEADER_AT + 4, 4) };
}

static bool has_known_coding(const bmp *file)
{
    switch (file->compression) {
    case UNCOMPRESSED:
        return file->bits == 24 || (file->bits <= 32 && __builtin_popcount(file->bits) == 1);
    case RUNS_OF_8_BITS:
        return file->bits == 8;
    case RUNS_OF_4_BITS:
        return file->bits == 4;
    default:
        return file->compression == BIT_FIELDS && (file->bits == 16 || file->bits == 24 || file->bits == 32);
    }
}

static void read_palette(bmp *file, fl_raster *raster)
{
    size_t at = HEADER_AT + file->header_size, step = file->header_size == CORE_HEADER_SIZE ? 3 : 4,
           count = file->colour_count ? file->colour_count : 1U << file->bits;
    /* Some writers forget the palette when they say where the pixels start. */
    if (file->start <= at)
        file->start = at + count * step;
    for (size_t i = 0; i < FL_PALETTE_SIZE; i++) {
        uint32_t colour = i < count ? number_at(file, at + i * step, 3) : 0;
        memcpy(raster->palette[i], (uint8_t[]){ colour >> 16, colour >> 8 & 0xff, colour & 0xff, UINT8_MAX },
               FL_RGBA_CHANNELS);
    }
}

/* False if one is wider than a byte. Without bit fields, the fourth byte of a pixel is unused. */
static bool read_masks(bmp *file)
{
    static const uint32_t of_16_bits[] = { 0x7c00, 0x3e0, 0x1f, 0 },
                          of_bytes[] = { 0xff0000, 0xff00, 0xff, 0 };
    size_t count = file->header_size >= HEADER_SIZE_WITH_ALPHA ? FL_RGBA_CHANNELS : FL_RGB_CHANNELS;
    for (size_t i = 0; file->compression == BIT_FIELDS && i < count; i++)
        file->masks[i] = number_at(file, MASKS_AT + 4 * i, 4);
    if (!(file->masks[0] | file->masks[1] | file->masks[2]))
        memcpy(file->masks, file->bits == 16 ? of_16_bits : of_bytes, sizeof file->masks);
    if (file->start == 0)
        file->start = HEADER_AT + file->header_size;
    for (size_t i = 0; i < FL_RGBA_CHANNELS; i++)
        if (file->masks[i] && file->masks[i] >> __builtin_ctz(file->masks[i]) > UINT8_MAX)
            return false;
    return true;
}

static uint8_t *row_at(const bmp *file, const fl_picture *picture, int64_t number)
{
    int64_t y = file->is_top_down ? number : picture->extent.height - 1 - number;
    return picture->pixels + (size_t)(y * picture->extent.width * picture->channels);
}

static void read_fields(const bmp *file, const uint8_t *in, uint8_t *out, size_t width, size_t channels)
{
    size_t step = file->bits / 8;
    for (size_t channel = 0; channel < channels; channel++) {
        int shift = file->masks[channel] ? __builtin_ctz(file->masks[channel]) : 0;
        uint32_t most = file->masks[channel] >> shift;
        if (most == UINT8_MAX && shift % 8 == 0 && shift < (int)file->bits)
            for (size_t x = 0; x < width; x++)
                out[x * channels + channel] = in[x * step + (size_t)shift / 8];
        else
            for (size_t x = 0; x < width; x++)
                out[x * channels + channel] =
                    (uint8_t)((little_endian(in + x * step, step) >> shift & most) * 255 / FL_MAX(most, 1));
    }
}

static fl_status read_rows(const bmp *file, const fl_picture *picture, fl_error *err)
{
    size_t width = (size_t)picture->extent.width, length = (width * file->bits + 7) / 8,
           stride = fl_round_up(length, 4);
    if (file->start + (size_t)(picture->extent.height - 1) * stride + length > file->size)
        return fail_truncated(err);
    for (int64_t y = 0; picture->pixels && y < picture->extent.height; y++) {
        const uint8_t *in = file->bytes + file->start + (size_t)y * stride;
        if (file->bits <= 8)
            fl_unpack_samples(row_at(file, picture, y), in, width, (int)file->bits);
        else
            read_fields(file, in, row_at(file, picture, y), width, (size_t)picture->channels);
    }
    return FL_OK;
}

/* Pixels that the runs pass over have the first colour, and those beyond a row's end are dropped. */
static fl_status read_runs(const bmp *file, const fl_picture *picture, fl_error *err)
{
    int64_t height = picture->extent.height, width = picture->extent.width, x = 0, y = 0;
    memset(picture->pixels, 0, (size_t)(height * width));
    for (size_t at = file->start; y < height - 1 || (y == height - 1 && x < width);) {
        if (at + 2 > file->size)
            return fail_truncated(err);
        const uint8_t *code = file->bytes + at;
        bool is_run = code[0] > 0;
        size_t count = is_run           ? code[0]
                       : code[1] > MOVE ? code[1]
                                        : 0,
               length = is_run            ? 0
                        : code[1] == MOVE ? 2
                                          : (count * file->bits + 7) / 8;
        if (at + 2 + length > file->size)
            return fail_truncated(err);
        at += 2 + fl_round_up(length, 2);
        uint8_t *row = row_at(file, picture, y);
        for (size_t i = 0; i < count && x < width; i++) {
            uint8_t byte = is_run ? code[1] : code[2 + i * file->bits / 8];
            row[x++] = file->bits == 8 ? byte : i % 2 ? byte & 0xf : byte >> 4;
        }
        if (count > 0)
            continue;
        if (code[1] == END_OF_IMAGE)
            break;
        x = code[1] == MOVE ? x + code[2] : 0;
        y += code[1] == MOVE ? code[3] : 1;
    }
    return FL_OK;
}

fl_status fl_bmp_read(const uint8_t *bytes, size_t size, fl_decoding decoding, fl_arena *arena,
                      fl_raster *raster, fl_error *err)
{
    bmp file = { bytes, size };
    fl_extent extent = read_header(&file);
    if (size < HEADER_AT + FL_MIN(FL_MAX(file.header_size, CORE_HEADER_SIZE), USUAL_HEADER_SIZE))
        return fail_truncated(err);
    if (!fl_bmp_is_evident(bytes, size))
        return fail_unreadable("its header is of no known kind", err);
    if (!has_known_coding(&file))
        return fail_unreadable("its depth or compression is of no known kind", err);
    bool has_palette = file.bits <= 8;
    if (has_palette)
        read_palette(&file, raster);
    else if (!read_masks(&file))
        return fail_unreadable("a channel has more than 8 bits", err);
    raster->colours = has_palette ? FL_COLOURS_PALETTE : FL_COLOURS_RGB;
    raster->has_alpha = file.masks[FL_ALPHA] != 0;
    raster->stored = (fl_picture){ extent, .channels = has_palette ? 1 : FL_RGB_CHANNELS + raster->has_alpha,
                                   .dtype = FL_U8, .traits = { 8, .has_transparency = raster->has_alpha } };
    fl_status status = fl_raster_begin(raster, decoding, arena, err);
    if (status != FL_OK)
        return status;
    if (file.compression == UNCOMPRESSED || file.compression == BIT_FIELDS)
        return read_rows(&file, &raster->stored, err);
    return arena ? read_runs(&file, &raster->stored, err) : FL_OK;
}
