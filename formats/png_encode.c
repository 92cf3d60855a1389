#include <png.h>

#include "formats/encode.h"

typedef struct output {
    fl_arena *arena;
    fl_encoded *file;
} output;

static void on_error(png_structp png, png_const_charp reason)
{
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp reason)
{
}

static void on_write(png_structp png, png_bytep bytes, size_t size)
{
    const output *out = png_get_io_ptr(png);
    fl_encoded *file = out->file;
    if (size > file->capacity - file->size && !fl_encoded_grow(file, size, out->arena))
        png_longjmp(png, 1);
    memcpy(file->bytes + file->size, bytes, size);
    file->size += size;
}

static void on_flush(png_structp png)
{
}

static void write_file(png_structp png, png_infop info, const fl_picture *picture, int level)
{
    static const int colour_types[] = { PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                        PNG_COLOR_TYPE_RGB_ALPHA };
    png_set_compression_level(png, level);
    png_set_IHDR(png, info, (png_uint_32)picture->extent.width, (png_uint_32)picture->extent.height,
                 picture->dtype == FL_U16 ? 16 : 8, colour_types[picture->channels - 1], PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    if (!fl_is_upright(picture->orientation)) {
        fl_exif_block exif = fl_exif_block_for(picture->orientation);
        png_write_chunk(png, (png_const_bytep) "eXIf", exif.bytes + FL_EXIF_PREFIX_SIZE,
                        sizeof exif.bytes - FL_EXIF_PREFIX_SIZE);
    }
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        png_set_swap(png);
    size_t stride = png_get_rowbytes(png, info);
    for (int64_t y = 0; y < picture->extent.height; y++)
        png_write_row(png, picture->pixels + (size_t)y * stride);
    png_write_end(png, NULL);
}

static bool encode(png_structp png, png_infop info, const fl_picture *picture, int level)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    write_file(png, info, picture, level);
    return true;
}

fl_status fl_png_encode(const fl_picture *picture, int level, fl_arena *arena, fl_encoded *out, fl_error *err)
{
    *out = (fl_encoded){ 0 };
    output destination = { arena, out };
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_write_fn(png, &destination, on_write, on_flush);
    /* With a picture that it accepts, only memory can fail. */
    bool is_done = info && encode(png, info, picture, level);
    png_destroy_write_struct(&png, &info);
    return is_done ? FL_OK : fl_fail_memory(err);
}
