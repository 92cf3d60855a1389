#include "formats/png.h"

#include <errno.h>
#include <png.h>
#include <string.h>

#include "formats/png_direct.h"

typedef struct input {
    const uint8_t *bytes;
    size_t size, used;
    fl_error *err;
} input;

static void on_error(png_structp png, png_const_charp reason)
{
    const input *in = png_get_error_ptr(png);
    fl_error_set(in->err, "the PNG cannot be decoded (%s); replace or remove it", reason);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp reason)
{
}

static void on_read(png_structp png, png_bytep out, size_t size)
{
    input *in = png_get_io_ptr(png);
    if (size > in->size - in->used) {
        fl_error_set(in->err,
                     "the PNG is truncated: it stops before its last chunk; fetch it again or remove it");
        png_longjmp(png, 1);
    }
    memcpy(out, in->bytes + in->used, size);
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
    png_set_strip_alpha(png);
    if (mode == FL_MODE_RGB)
        png_set_gray_to_rgb(png);
}

static fl_status read_pixels(png_structp png, png_infop info, fl_decoding decoding, fl_arena *arena,
                             fl_picture *picture, fl_error *err)
{
    choose_conversions(png, decoding.mode);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    picture->channels = png_get_channels(png, info);
    picture->is_16_bit = png_get_bit_depth(png, info) == 16;
    size_t stride = (size_t)picture->extent.width * (size_t)picture->channels << picture->is_16_bit;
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
        kind == PNG_COLOR_TYPE_GRAY_ALPHA || kind == PNG_COLOR_TYPE_PALETTE)
        return false;
    const input *in = png_get_io_ptr(png);
    picture->channels = png_get_channels(png, info);
    if (!fl_png_read_directly(in->bytes, in->size, arena, picture))
        return false;
    bool is_as_wanted = mode == FL_MODE_UNCHANGED || picture->channels == FL_RGB_CHANNELS ||
                        (mode == FL_MODE_GRAY && picture->channels == 1);
    return is_as_wanted || make_rgb(picture, arena);
}

/* Without an arena, only the header is read. */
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
    *picture = (fl_picture){ .extent = { png_get_image_height(png, info), png_get_image_width(png, info) } };
    fl_status status = fl_image_check_stored(picture->extent, decoding, err);
    if (!arena) {
        bool has_palette = png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
        picture->channels = has_palette ? FL_RGB_CHANNELS : png_get_channels(png, info);
        return status;
    }
    if (decoding.as_pillow && png_get_bit_depth(png, info) == 16 &&
        png_get_color_type(png, info) == PNG_COLOR_TYPE_GRAY)
        return fl_fail(err, FL_ERR_DATA,
                       "Pillow would clip this 16-bit grey PNG at 255; leave out `as_pillow`");
    if (status == FL_OK && !read_directly(png, info, decoding.mode, arena, picture))
        status = read_pixels(png, info, decoding, arena, picture, err);
    if (status != FL_OK)
        return status;
    png_bytep exif;
    png_uint_32 size;
    if (png_get_eXIf_1(png, info, &size, &exif))
        picture->orientation = fl_exif_orientation(exif, size);
    if (decoding.mode == FL_MODE_GRAY && picture->channels == FL_RGB_CHANNELS)
        fl_picture_to_gray(picture);
    return FL_OK;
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

fl_status fl_png_measure(const uint8_t *bytes, size_t size, fl_picture *picture, fl_error *err)
{
    return fl_png_decode(bytes, size, (fl_decoding){ FL_MODE_UNCHANGED }, NULL, picture, err);
}
