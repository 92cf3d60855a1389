#include "formats/tiff/tiff.h"

#include <string.h>

#include "base/numbers.h"
#include "formats/tiff/file.h"

enum {
    MOST_CHANNELS = 1024,
    MOST_OVERVIEWS = 64,
    /* A small image may have a tile of any usual size, whatever the job's limit. */
    USUAL_TILE_PIXELS = 1024 * 1024
};

/* A strip is a tile as wide as the image, but the last one is not padded. */
typedef struct tiling {
    bool has_tiles;
    fl_extent tile;
    int planes, channels; /* The latter in each plane. */
    int bits;
    size_t stride;
} tiling;

static fl_dtype dtype_of(unsigned format, unsigned bits)
{
    static const fl_dtype by_size[][4] = { [SAMPLEFORMAT_UINT] = { FL_U8, FL_U16, FL_U32, FL_U64 },
                                           [SAMPLEFORMAT_INT] = { FL_I8, FL_I16, FL_I32, FL_I64 },
                                           [SAMPLEFORMAT_IEEEFP] = { FL_ANY_DTYPE, FL_F16, FL_F32, FL_F64 } };
    format = format == SAMPLEFORMAT_VOID ? SAMPLEFORMAT_UINT : format;
    if (format == SAMPLEFORMAT_UINT && bits >= 1 && bits <= 16)
        return bits <= 8 ? FL_U8 : FL_U16;
    for (unsigned i = 0; format >= SAMPLEFORMAT_UINT && format <= SAMPLEFORMAT_IEEEFP && i < 4; i++)
        if (bits == 8U << i)
            return by_size[format][i];
    return FL_ANY_DTYPE;
}

static bool read_palette(const fl_tiff_file *file, fl_raster *raster)
{
    uint16_t *map[FL_RGB_CHANNELS];
    if (raster->stored.dtype != FL_U8 ||
        !fl_libtiff.TIFFGetField(file->handle, TIFFTAG_COLORMAP, &map[0], &map[1], &map[2]))
        return false;
    for (int i = 0; i < 1 << raster->stored.traits.bits; i++)
        memcpy(raster->palette[i], (uint8_t[]){ map[0][i] >> 8, map[1][i] >> 8, map[2][i] >> 8, UINT8_MAX },
               FL_RGBA_CHANNELS);
    return true;
}

static bool is_alpha(const fl_tiff_file *file, int colour_channels, fl_raster *raster)
{
    uint16_t count = 0, *kinds = NULL;
    fl_libtiff.TIFFGetField(file->handle, TIFFTAG_EXTRASAMPLES, &count, &kinds);
    if (count == 0 || colour_channels + count != raster->stored.channels)
        return false;
    raster->is_premultiplied = *kinds == EXTRASAMPLE_ASSOCALPHA;
    return *kinds != EXTRASAMPLE_UNSPECIFIED;
}

static void read_colours(const fl_tiff_file *file, unsigned photometric, fl_raster *raster)
{
    int channels = raster->stored.channels, own = 1;
    raster->colours = FL_COLOURS_OTHER;
    if (photometric == PHOTOMETRIC_MINISWHITE || photometric == PHOTOMETRIC_MINISBLACK) {
        raster->colours = FL_COLOURS_GRAY;
    } else if (photometric == PHOTOMETRIC_PALETTE && read_palette(file, raster)) {
        raster->colours = FL_COLOURS_PALETTE;
    } else if ((photometric == PHOTOMETRIC_RGB || photometric == PHOTOMETRIC_YCBCR) &&
               channels >= FL_RGB_CHANNELS) {
        raster->colours = FL_COLOURS_RGB;
        own = FL_RGB_CHANNELS;
    } else if (photometric == PHOTOMETRIC_SEPARATED && channels >= 4) {
        raster->colours = FL_COLOURS_CMYK;
        own = 4;
    }
    raster->is_inverted = photometric == PHOTOMETRIC_MINISWHITE;
    raster->has_alpha = raster->stored.traits.has_transparency = is_alpha(file, own, raster);
    /* That is how a satellite's bands are stored, and the first of them is no picture of the rest. */
    if (raster->colours == FL_COLOURS_GRAY && channels > own + raster->has_alpha)
        raster->colours = FL_COLOURS_OTHER;
}

static tiling tiling_of(const fl_tiff_file *file, const fl_picture *picture)
{
    bool is_planar = fl_tiff_short(file, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE;
    tiling tiles = { fl_libtiff.TIFFIsTiled(file->handle), picture->extent, is_planar ? picture->channels : 1,
                     is_planar ? 1 : picture->channels, picture->traits.bits };
    if (tiles.has_tiles)
        tiles.tile =
            (fl_extent){ fl_tiff_long(file, TIFFTAG_TILELENGTH), fl_tiff_long(file, TIFFTAG_TILEWIDTH) };
    else
        tiles.tile.height = FL_MIN(fl_tiff_long(file, TIFFTAG_ROWSPERSTRIP), picture->extent.height);
    tiles.stride = (size_t)fl_divide_up(tiles.tile.width * tiles.channels * tiles.bits, 8);
    return tiles;
}

/* Some of libtiff's codecs make up what is missing, so its own failure is not enough. */
static bool is_whole(fl_tiff_file *file, const tiling *tiles, fl_extent extent)
{
    int64_t count = fl_divide_up(extent.height, tiles->tile.height) *
                    fl_divide_up(extent.width, tiles->tile.width) * tiles->planes;
    for (uint32_t i = 0; i < FL_MIN(count, UINT32_MAX) && !file->is_truncated; i++) {
        uint64_t size = fl_libtiff.TIFFGetStrileByteCount(file->handle, i);
        if (size == 0) /* Reading it will fail, and the count may be far too large. */
            break;
        file->is_truncated =
            size > file->size || fl_libtiff.TIFFGetStrileOffset(file->handle, i) > file->size - size;
    }
    return !file->is_truncated;
}

/* `unpacked` has room for a row of a tile. */
static void place_tile(const tiling *tiles, const uint8_t *tile, fl_box box, int plane, uint8_t *unpacked,
                       const fl_picture *picture)
{
    size_t sample_size = fl_dtype_size(picture->dtype), pixel_size = sample_size * (size_t)picture->channels,
           count = (size_t)(box.width * tiles->channels);
    for (int64_t y = 0; y < box.height; y++) {
        const uint8_t *in = tile + (size_t)y * tiles->stride;
        uint8_t *out =
            picture->pixels + (size_t)((box.top + y) * picture->extent.width + box.left) * pixel_size;
        if (tiles->bits % 8 != 0) {
            fl_unpack_samples(unpacked, in, count, tiles->bits);
            in = unpacked;
        }
        if (tiles->planes == 1)
            memcpy(out, in, count * sample_size);
        for (size_t x = 0; tiles->planes > 1 && x < count; x++)
            memcpy(out + x * pixel_size + (size_t)plane * sample_size, in + x * sample_size, sample_size);
    }
}

static fl_status read_tiles(const fl_tiff_file *file, const tiling *tiles, const fl_picture *picture,
                            fl_arena *arena, fl_error *err)
{
    fl_extent whole = picture->extent, step = tiles->tile;
    uint8_t *tile = fl_arena_alloc(arena, (size_t)step.height * tiles->stride),
            *unpacked = fl_arena_alloc(arena, (size_t)(step.width * tiles->channels) * sizeof(uint16_t));
    if (!tile || !unpacked)
        return fl_fail_memory(err);
    uint32_t number = 0;
    for (int plane = 0; plane < tiles->planes; plane++) {
        for (int64_t top = 0; top < whole.height; top += step.height) {
            for (int64_t left = 0; left < whole.width; left += step.width) {
                fl_box box = { top, left, FL_MIN(step.height, whole.height - top),
                               FL_MIN(step.width, whole.width - left) };
                tmsize_t size = (tiles->has_tiles ? step.height : box.height) * (tmsize_t)tiles->stride;
                /* A codec may stop early and call it success, which must not show an earlier row's memory. */
                memset(tile, 0, (size_t)size);
                if ((tiles->has_tiles ? fl_libtiff.TIFFReadEncodedTile : fl_libtiff.TIFFReadEncodedStrip)(
                        file->handle, number++, tile, size) != size)
                    return fl_tiff_fail(file, NULL, err);
                place_tile(tiles, tile, box, plane, unpacked, picture);
            }
        }
    }
    return FL_OK;
}

/* Only this part of libtiff undoes subsampled YCbCr. Asked for the file's own orientation, it turns nothing.
 */
static fl_status read_ycbcr(const fl_tiff_file *file, unsigned orientation, const fl_picture *picture,
                            fl_arena *arena, fl_error *err)
{
    if (picture->channels != FL_RGB_CHANNELS || picture->traits.bits != 8)
        return fl_tiff_fail(file, "its YCbCr is not three samples of 8 bits", err);
    size_t count = (size_t)(picture->extent.height * picture->extent.width);
    uint32_t *packed = fl_arena_new(arena, count, sizeof *packed);
    if (!packed)
        return fl_fail_memory(err);
    if (!fl_libtiff.TIFFReadRGBAImageOriented(file->handle, (uint32_t)picture->extent.width,
                                              (uint32_t)picture->extent.height, packed, (int)orientation, 1))
        return fl_tiff_fail(file, NULL, err);
    for (size_t i = 0; i < count; i++)
        memcpy(picture->pixels + i * FL_RGB_CHANNELS,
               (uint8_t[]){ TIFFGetR(packed[i]), TIFFGetG(packed[i]), TIFFGetB(packed[i]) }, FL_RGB_CHANNELS);
    return FL_OK;
}

static fl_status set_upright(fl_picture *picture, fl_orientation turn, fl_arena *arena, fl_error *err)
{
    int64_t height = picture->extent.height, width = picture->extent.width;
    if (turn.transposed)
        picture->extent = (fl_extent){ width, height };
    if (!arena || fl_is_upright(turn))
        return FL_OK;
    size_t pixel_size = fl_dtype_size(picture->dtype) * (size_t)picture->channels;
    const uint8_t *in = picture->pixels;
    if (!(picture->pixels = fl_arena_alloc(arena, (size_t)(height * width) * pixel_size)))
        return fl_fail_memory(err);
    for (int64_t y = 0; y < height; y++) {
        for (int64_t x = 0; x < width; x++, in += pixel_size) {
            int64_t row = turn.bottom_up ? height - 1 - y : y,
                    column = turn.right_to_left ? width - 1 - x : x;
            int64_t place = turn.transposed ? column * height + row : row * width + column;
            memcpy(picture->pixels + (size_t)place * pixel_size, in, pixel_size);
        }
    }
    return FL_OK;
}

/* Smaller copies of the first page, and masks of it, are no further pages. It moves the file on. */
static bool has_more_pages(const fl_tiff_file *file)
{
    for (int i = 0; i < MOST_OVERVIEWS && fl_libtiff.TIFFReadDirectory(file->handle); i++)
        if (!(fl_tiff_long(file, TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)))
            return true;
    return false;
}

static fl_status check_tile(const fl_raster *raster, fl_extent extent, fl_decoding decoding, fl_error *err)
{
    fl_raster tile = { .stored = raster->stored };
    tile.stored.extent = extent;
    if (decoding.max_pixels > 0)
        decoding.max_pixels = FL_MAX(decoding.max_pixels, USUAL_TILE_PIXELS);
    fl_status status = fl_raster_begin(&tile, decoding, NULL, err);
    if (status != FL_OK)
        fl_error_prefix(err, "the TIFF's tiles");
    return status;
}

static fl_status read_page(fl_tiff_file *file, fl_decoding decoding, fl_arena *arena, fl_raster *raster,
                           fl_error *err)
{
    unsigned bits = fl_tiff_short(file, TIFFTAG_BITSPERSAMPLE, 1),
             photometric = fl_tiff_short(file, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISWHITE),
             orientation = fl_tiff_short(file, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
    fl_picture *picture = &raster->stored;
    *picture =
        (fl_picture){ { fl_tiff_long(file, TIFFTAG_IMAGELENGTH), fl_tiff_long(file, TIFFTAG_IMAGEWIDTH) },
                      .channels = (int)fl_tiff_short(file, TIFFTAG_SAMPLESPERPIXEL, 1),
                      .dtype = dtype_of(fl_tiff_short(file, TIFFTAG_SAMPLEFORMAT, 0), bits),
                      .traits = { (int)bits } };
    if (picture->dtype == FL_ANY_DTYPE)
        return fl_tiff_fail(file, fl_phrase_of("no element type holds its samples of %u bits", bits).text,
                            err);
    if (picture->channels < 1 || picture->channels > MOST_CHANNELS)
        return fl_tiff_fail(
            file, fl_phrase_of("it has more channels than the limit of %d", MOST_CHANNELS).text, err);
    if (fl_tiff_long(file, TIFFTAG_IMAGEDEPTH) > 1)
        return fl_tiff_fail(file, "it is a volume", err);
    read_colours(file, photometric, raster);
    fl_status status = fl_raster_begin(raster, decoding, arena, err);
    if (status != FL_OK)
        return status;
    tiling tiles = tiling_of(file, picture);
    if ((status = check_tile(raster, tiles.tile, decoding, err)) != FL_OK)
        return status;
    if (!is_whole(file, &tiles, picture->extent))
        return fl_tiff_fail(file, NULL, err);
    bool gives_rgb = photometric == PHOTOMETRIC_YCBCR && tiles.planes == 1 &&
                     fl_tiff_short(file, TIFFTAG_COMPRESSION, 0) == COMPRESSION_JPEG &&
                     fl_libtiff.TIFFSetField(file->handle, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    if (arena && photometric == PHOTOMETRIC_YCBCR && !gives_rgb)
        status = read_ycbcr(file, orientation, picture, arena, err);
    else if (arena)
        status = read_tiles(file, &tiles, picture, arena, err);
    if (status != FL_OK)
        return status;
    picture->traits.has_more_pages = has_more_pages(file);
    return set_upright(picture, fl_orientation_of_tag(orientation), arena, err);
}

fl_status fl_tiff_read(const uint8_t *bytes, size_t size, fl_decoding decoding, fl_arena *arena,
                       fl_raster *raster, fl_error *err)
{
    fl_tiff_file file = { bytes, size };
    int64_t most_pixels = FL_MAX(decoding.max_pixels, FL_USUAL_IMAGE_PIXELS);
    fl_status status = fl_tiff_open(&file, most_pixels * (int64_t)sizeof(uint64_t), err);
    if (status != FL_OK)
        return status;
    status = read_page(&file, decoding, arena, raster, err);
    fl_libtiff.TIFFClose(file.handle);
    return status;
}
