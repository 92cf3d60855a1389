#include "formats/png.h"

#include <png.h>
#include <string.h>

typedef struct input {
    const uint8_t *next;
    size_t remaining;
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
    if (size > in->remaining) {
        fl_error_set(in->err,
                     "the PNG is truncated: it stops before its last chunk; fetch it again or remove it");
        png_longjmp(png, 1);
    }
    memcpy(out, in->next, size);
    in->next += size;
    in->remaining -= size;
}

static void read_pixels(png_structp png, png_infop info, fl_extent extent, uint8_t *pixels)
{
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    size_t stride = (size_t)extent.width * FL_RGB_CHANNELS;
    if (png_get_rowbytes(png, info) != stride)
        png_error(png, "it does not convert to RGB");
    for (int pass = 0; pass < passes; pass++)
        for (int64_t y = 0; y < extent.height; y++)
            png_read_row(png, pixels + (size_t)y * stride, NULL);
    png_read_end(png, NULL);
}

static fl_status decode(png_structp png, png_infop info, fl_arena *arena, fl_extent *extent, uint8_t **pixels,
                        fl_error *err)
{
    if (setjmp(png_jmpbuf(png)))
        return FL_ERR_DATA;
    /* Our own limits give a better message. */
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    /* Text and colour profiles do not shape the pixels, and can inflate to any size. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, info);
    *extent = (fl_extent){ png_get_image_height(png, info), png_get_image_width(png, info) };
    fl_status status = fl_image_check_extent(*extent, err);
    if (status != FL_OK)
        return status;
    *pixels = fl_arena_alloc(arena, (size_t)(extent->height * extent->width) * FL_RGB_CHANNELS);
    if (!*pixels)
        return fl_fail_memory(err);
    read_pixels(png, info, *extent, *pixels);
    return FL_OK;
}

fl_status fl_png_decode(const uint8_t *bytes, size_t size, fl_arena *arena, fl_extent *extent,
                        uint8_t **pixels, fl_error *err)
{
    input in = { bytes, size, err };
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &in, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &in, on_read);
    fl_status status = info ? decode(png, info, arena, extent, pixels, err) : fl_fail_memory(err);
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}

const char *fl_png_version(void)
{
    return png_get_libpng_ver(NULL);
}
