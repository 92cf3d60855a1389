#include "formats/png.h"

#include <errno.h>
#include <png.h>
#include <string.h>

#include "base/numbers.h"
#include "formats/png_direct.h"

enum {
    SIGNATURE_SIZE = 8,
    CHUNK_NAME_AT = 4,
    CHUNK_OVERHEAD = 12
};

static const uint8_t end_chunk[CHUNK_OVERHEAD] = { 0, 0, 0, 0, 'I', 'E', 'N', 'D', 0xae, 0x42, 0x60, 0x82 };

typedef struct input {
    const uint8_t *bytes;
    size_t size, used; /* The latter goes past the end if the last chunk has to be made up. */
    fl_error *err;
} input;

static _Noreturn void fail_truncated(png_structp png, const input *in)
{
    fl_error_set(in->err,
                 "the PNG is truncated: it stops before its last chunk; fetch it again or remove it");
    png_longjmp(png, 1);
}

static void on_error(png_structp png, png_const_charp reason)
{
    const input *in = png_get_error_ptr(png);
    if (in->used > in->size)
        fail_truncated(png, in);
    fl_error_set(in->err, "the PNG cannot be decoded (%s); replace or remove it", reason);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp reason)
{
}

/* Where the first chunk of this name starts; or else where the last ends, perhaps past the file's end. */
static size_t find_chunk(const input *in, const char *name)
{
    size_t at = SIGNATURE_SIZE;
    while (at + CHUNK_OVERHEAD <= in->size && memcmp(in->bytes + at + CHUNK_NAME_AT, name, 4) != 0)
        at += (size_t)png_get_uint_32(in->bytes + at) + CHUNK_OVERHEAD;
    return at;
}

/* A file that stops at its last chunk, or within it, is given the rest. libpng notices if pixels are missing.
 */
static void on_read(png_structp png, png_bytep out, size_t size)
{
    input *in = png_get_io_ptr(png);
    if (in->used + size <= in->size) {
        memcpy(out, in->bytes + in->used, size);
    } else {
        size_t end = find_chunk(in, "IEND");
        if (end > FL_MIN(in->used, in->size) || in->used + size > end + sizeof end_chunk ||
            memcmp(in->bytes + end, end_chunk, in->size - end) != 0)
            fail_truncated(png, in);
        memcpy(out, end_chunk + (in->used - end), size);
    }
    in->used += size;
}

static void choose_conversions(png_structp png, fl_pixel_mode mode)
{
    if (mode == FL_MODE_UNCHANGED) {
        png_set_packing(png);
        if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
            png_set_swap(png);
        return;
    }
    png_set_expand(png);
    png_set_strip_16(png);
    if (mode != FL_MODE_RGBA)
        png_set_strip_alpha(png);
    if (mode != FL_MODE_GRAY)
        png_set_gray_to_rgb(png);
}

static fl_status read_pixels(png_structp png, png_infop info, fl_decoding decoding, fl_arena *arena,
                             fl_picture *picture, fl_error *err)
{
    choose_conversions(png, decoding.mode);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    picture->channels = png_get_channels(png, info);
    picture->dtype = png_get_bit_depth(png, info) == 16 ? FL_U16 : FL_U8;
    size_t stride = (size_t)picture->extent.width * (size_t)picture->channels * fl_dtype_size(picture->dtype);
    if (png_get_rowbytes(png, info) != stride)
        png_error(png, "it does not convert to whole bytes");
    picture->pixels = fl_arena_alloc(arena, (size_t)picture->extent.height * stride);
    if (!picture->pixels)
        return fl_fail_memory(err);
    for (int pass = 0; pass < passes; pass++)
        for (int64_t y = 0; y < picture->extent.height; y++)
            png_read_row(png, picture->pixels + (size_t)y * stride, NULL);
    /* EXIF may follow the pixels. */
    png_read_end(png, decoding.apply_exif ? info : NULL);
    return FL_OK;
}

/* From gray, or in place from RGB with alpha. */
static bool make_rgb(fl_picture *picture, fl_arena *arena)
{
    size_t count = (size_t)(picture->extent.height * picture->extent.width);
    const uint8_t *from = picture->pixels;
    uint8_t *to = picture->channels == 1 ? fl_arena_alloc(arena, count * FL_RGB_CHANNELS) : picture->pixels;
    if (!to)
        return false;
    if (picture->channels == 1)
        for (size_t i = 0; i < count; i++)
            memset(to + FL_RGB_CHANNELS * i, from[i], FL_RGB_CHANNELS);
    else
        for (size_t i = 0; i < count; i++)
            memmove(to + FL_RGB_CHANNELS * i, from + 4 * i, FL_RGB_CHANNELS);
    picture->pixels = to;
    picture->channels = FL_RGB_CHANNELS;
    return true;
}

static bool read_directly(png_structp png, png_infop info, fl_pixel_mode mode, fl_arena *arena,
                          fl_picture *picture)
{
    int kind = png_get_color_type(png, info);
    if (png_get_bit_depth(png, info) != 8 || png_get_interlace_type(png, info) != PNG_INTERLACE_NONE ||
        kind == PNG_COLOR_TYPE_GRAY_ALPHA || kind == PNG_COLOR_TYPE_PALETTE ||
        (mode == FL_MODE_RGBA && png_get_valid(png, info, PNG_INFO_tRNS)))
        return false;
    const input *in = png_get_io_ptr(png);
    picture->channels = png_get_channels(png, info);
    if (!fl_png_read_directly(in->bytes, in->size, arena, picture))
        return false;
    bool is_as_wanted = mode == FL_MODE_UNCHANGED || picture->channels == FL_RGB_CHANNELS ||
                        (mode == FL_MODE_GRAY && picture->channels == 1) ||
                        (mode == FL_MODE_RGBA && picture->channels == FL_RGBA_CHANNELS);
    return is_as_wanted || make_rgb(picture, arena);
}

static fl_image_traits traits_of(png_structp png, png_infop info)
{
    const input *in = png_get_io_ptr(png);
    int kind = png_get_color_type(png, info);
    return (fl_image_traits){
        .bits = kind == PNG_COLOR_TYPE_PALETTE ? 8 : png_get_bit_depth(png, info),
        .has_transparency = (kind & PNG_COLOR_MASK_ALPHA) || png_get_valid(png, info, PNG_INFO_tRNS),
        .is_animated = find_chunk(in, "acTL") < find_chunk(in, "IDAT"),
    };
}

static fl_orientation orientation_of(png_structp png, png_infop info)
{
    png_bytep exif;
    png_uint_32 size;
    return png_get_eXIf_1(png, info, &size, &exif) ? fl_exif_orientation(exif, size) : (fl_orientation){ 0 };
}

static fl_status decode(png_structp png, png_infop info, fl_decoding decoding, fl_arena *arena,
                        fl_picture *picture, fl_error *err)
{
    if (setjmp(png_jmpbuf(png)))
        return FL_ERR_DATA;
    /* Our own limits give a better message. */
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    /* Text and colour profiles do not shape the pixels, and can inflate to any size. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    if (decoding.apply_exif)
        png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, (png_const_bytep) "eXIf", 1);
    png_read_info(png, info);
    *picture = (fl_picture){ .extent = { png_get_image_height(png, info), png_get_image_width(png, info) },
                             .dtype = FL_U8,
                             .traits = traits_of(png, info) };
    fl_status status = fl_image_check_stored(picture->extent, decoding, err);
    if (!arena) {
        bool has_palette = png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
        picture->channels = has_palette ? FL_RGB_CHANNELS : png_get_channels(png, info);
        picture->dtype = picture->traits.bits == 16 ? FL_U16 : FL_U8;
        picture->orientation = orientation_of(png, info);
        return status;
    }
    if (decoding.as_pillow && png_get_bit_depth(png, info) == 16 &&
        png_get_color_type(png, info) == PNG_COLOR_TYPE_GRAY)
        return fl_fail(err, FL_ERR_DATA,
                       "Pillow would clip this 16-bit grey PNG at 255; leave out `as_pillow`");
    if (status == FL_OK && !read_directly(png, info, decoding.mode, arena, picture))
        status = read_pixels(png, info, decoding, arena, picture, err);
    picture->orientation = orientation_of(png, info);
    return status;
}

fl_status fl_png_decode(const uint8_t *bytes, size_t size, fl_decoding decoding, fl_arena *arena,
                        fl_picture *picture, fl_error *err)
{
    input in = { bytes, size, .err = err };
    errno = 0;
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &in, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &in, on_read);
    fl_status status = info ? decode(png, info, decoding, arena, picture, err) : fl_fail_memory(err);
    /* libpng has only one kind of error, and a sound file must never be skipped for a lack of memory. */
    if (status == FL_ERR_DATA && errno == ENOMEM)
        status = fl_fail_memory(err);
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}
